description: Writes a task's tests before its code exists
assignable: false
memory: false
tools: [file.file_read, file.file_write]
