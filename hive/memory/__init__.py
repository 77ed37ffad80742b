"""What agents remember: SQLite stores that several processes can share."""
