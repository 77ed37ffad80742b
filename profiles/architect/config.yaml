description: Turns the user's words into a brief
assignable: false
