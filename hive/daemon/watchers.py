"""The sources of work that the settings ask the daemon to watch. Each runs until it is cancelled."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from hive.settings.schema import Settings

Watcher = Callable[[], Awaitable[None]]


def watchers(settings: Settings, *, test_mode: bool) -> Iterator[Watcher]:
    if settings.remote.server:
        from hive.daemon.remote import serve

        yield partial(serve, settings, test_mode)
    if settings.watch.repositories and not test_mode:
        from hive.daemon.labels import LabelWatcher

        yield LabelWatcher(settings).run
