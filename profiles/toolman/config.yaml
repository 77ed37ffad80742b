description: tidies up the files it is given; with no files, only checks that the program starts. Most plans need none
tests: false
memory: false
tools: [file, shell]
