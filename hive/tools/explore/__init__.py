"""Looking around a repository that is not checked out."""

from hive.tools.explore.reading import read_lines
from hive.tools.explore.toolkit import ExploreToolkit

__all__ = ["ExploreToolkit", "read_lines"]
