"""What `hive init` and `hive setup` ask and write."""
