"""Files in a workspace."""

from hive.tools.file.toolkit import FileToolkit

__all__ = ["FileToolkit"]
