description: writes code and documents
tools: [file, shell, git]
