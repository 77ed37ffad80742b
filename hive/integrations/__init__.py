"""HIVE as a part of other programs."""
