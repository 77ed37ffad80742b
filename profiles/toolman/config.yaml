description: tidies files, or with none checks the launch; rarely needed
tests: false
memory: false
tools: [explore, file, shell, project]
