description: Reads each diff, and rules on disputed tests
assignable: false
memory: false
