"""A simulated economy."""

from hive.tools.world.state import WorldState
from hive.tools.world.toolkit import WorldToolkit

__all__ = ["WorldState", "WorldToolkit"]
