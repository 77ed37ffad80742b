description: Answers a question about a repository
assignable: false
memory: false
tools: [explore, file.file_read, file.list_dir]
