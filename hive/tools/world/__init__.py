"""A simulated economy."""

from hive.tools.world.toolkit import WorldState, WorldToolkit

__all__ = ["WorldState", "WorldToolkit"]
