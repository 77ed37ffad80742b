description: Splits a brief into tasks
assignable: false
tools: [explore, file, shell, project]
