"""Commands in a workspace."""

from hive.tools.shell.toolkit import ShellToolkit

__all__ = ["ShellToolkit"]
