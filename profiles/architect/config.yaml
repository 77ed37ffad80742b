description: Turns the user's words into a brief
assignable: false
tools: [explore, file, shell, project]
