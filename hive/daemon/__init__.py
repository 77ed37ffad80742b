"""The background process: it runs queued builds and the agents' cycles."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hive.daemon.loop import HiveDaemon

__all__ = ["HiveDaemon"]


def __getattr__(name: str) -> object:
    # Lazy, so that `hive status` and `hive build --queue` do not load the agent runtime.
    if name == "HiveDaemon":
        from hive.daemon.loop import HiveDaemon

        return HiveDaemon
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
