"""Searching and outlining a build's repository."""

from hive.tools.explore.toolkit import ExploreToolkit

__all__ = ["ExploreToolkit"]
