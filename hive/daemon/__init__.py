"""The background process: it runs queued builds and the agents' cycles."""

from typing import TYPE_CHECKING

from hive.lazy import lazy_exports

if TYPE_CHECKING:
    from hive.daemon.loop import HiveDaemon
else:
    # So that `hive status` and `hive build --queue` do not load the agent runtime.
    __getattr__ = lazy_exports(__name__, {"hive.daemon.loop": "HiveDaemon"})

__all__ = ["HiveDaemon"]
