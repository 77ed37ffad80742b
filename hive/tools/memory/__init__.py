"""Values kept under keys."""

from hive.tools.memory.toolkit import MemoryToolkit

__all__ = ["MemoryToolkit"]
