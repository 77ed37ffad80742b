"""One request method over every provider."""
