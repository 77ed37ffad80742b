"""What the commands show, and how they are stopped."""
