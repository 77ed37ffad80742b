"""One attempt at one task, as its steps: test, code, gate, review."""
