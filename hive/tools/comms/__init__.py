"""Plain messages between agents."""

from hive.tools.comms.toolkit import CommsToolkit

__all__ = ["CommsToolkit"]
