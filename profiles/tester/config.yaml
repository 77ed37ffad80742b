description: Writes a task's tests before its code exists
assignable: false
memory: false
tools: [explore, file, shell, project]
