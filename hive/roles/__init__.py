"""What each role is shown, and how its reply becomes a typed value."""
