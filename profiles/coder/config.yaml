description: writes code and documents
tools: [explore, file, shell, project]
