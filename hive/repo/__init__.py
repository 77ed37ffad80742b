"""Reading and editing a code base."""
