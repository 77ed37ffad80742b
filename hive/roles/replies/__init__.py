"""Reading a role's reply."""
