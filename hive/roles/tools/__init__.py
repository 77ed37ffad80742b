"""The tools that every role has. They work on its working copy."""
