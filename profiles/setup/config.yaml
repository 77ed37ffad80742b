description: Repairs a recipe that detection got wrong
assignable: false
memory: false
tools: [explore, file.file_read, shell]
