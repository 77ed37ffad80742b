description: Takes a second look at the finished work
assignable: false
memory: false
tools: [explore, file, shell, project]
