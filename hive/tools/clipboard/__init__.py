"""The system clipboard."""

from hive.tools.clipboard.toolkit import ClipboardToolkit

__all__ = ["ClipboardToolkit"]
