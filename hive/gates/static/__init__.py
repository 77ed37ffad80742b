"""Gates that only read the code."""
