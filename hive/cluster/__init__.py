"""Runs task attempts on Dask workers. docs/integrations.md describes the whole."""
