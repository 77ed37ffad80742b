"""One request method over every provider."""

from collections.abc import Callable

from hive.models.types import Meter, Model
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings

__all__ = ["connect"]


def connect(
    endpoint: Endpoint,
    settings: Settings,
    *,
    meter: Meter | None = None,
    notify: Callable[[str], None] | None = None,
) -> Model:
    """A model that any thread and event loop may use. Nothing is loaded or sent until it is asked."""
    from hive.models.connection import Connection

    return Connection(endpoint, settings, meter=meter, notify=notify)
