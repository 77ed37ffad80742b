"""Gates that run the code, in the sandbox."""
