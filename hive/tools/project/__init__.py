"""Testing a build's project, and adding packages to it, by its recipe."""

from hive.tools.project.toolkit import ProjectToolkit

__all__ = ["ProjectToolkit"]
