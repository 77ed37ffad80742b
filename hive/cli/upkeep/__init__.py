"""What the commands that set up and look after HIVE share."""
