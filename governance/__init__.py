"""Policy over plain values and paths. Imports nothing from hive."""
