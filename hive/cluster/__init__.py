"""Runs task attempts on Dask workers. docs/cluster.md describes the whole."""
