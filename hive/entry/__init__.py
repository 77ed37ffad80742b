"""What stands behind `hive.api`: reading a request, checking the set-up, and taking a turn at a build."""
