description: writes code and documents
tools: [file, shell, git]
first_tools: [file_read, file_write, shell_exec]
