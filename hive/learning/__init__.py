"""What one build teaches the next."""
