"""Git in a workspace."""

from hive.tools.git.toolkit import GitToolkit

__all__ = ["GitToolkit"]
