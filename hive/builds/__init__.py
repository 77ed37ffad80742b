"""A stored build: its files, checkpoint, budget and outcome."""
