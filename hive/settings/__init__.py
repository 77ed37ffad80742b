"""hive.json, Hermes's configuration and keys."""
