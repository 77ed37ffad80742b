"""A to-do list."""

from hive.tools.tasks.toolkit import TaskToolkit

__all__ = ["TaskToolkit"]
