"""HIVE beside its peers. docs/figures.md has the commands and the figures."""
