"""Running queued builds."""
