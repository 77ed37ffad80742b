description: Splits a brief into tasks
assignable: false
