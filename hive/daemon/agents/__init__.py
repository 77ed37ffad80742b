"""The daemon's agents and their cycles."""
