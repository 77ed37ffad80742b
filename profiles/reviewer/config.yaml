description: Reads each diff, and rules on disputed tests
assignable: false
memory: false
tools: [explore, file, shell, project]
