"""Who writes the code: the built-in Coder or a coding CLI."""
