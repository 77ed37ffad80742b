"""Git trees, sandboxed processes and environments."""
