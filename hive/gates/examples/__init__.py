"""The `>>>` and `$ command` examples in the user's words."""
