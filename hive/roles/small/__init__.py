"""All that exists only for models of a few billion parameters."""
