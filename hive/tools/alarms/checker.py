"""Ringing the alarms that are due."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from hive.memory.alarms import Alarm
from hive.memory.store import HiveStore
from hive.tools.alarms.notify import notify


class AlarmChecker:
    """Polls a store, or the SQLite file at a path. Several checkers on one store ring each alarm once.

    `notify` is called in a thread with the description of each alarm.
    """

    def __init__(
        self,
        store: HiveStore | Path | str | None = None,
        check_interval: float = 1.0,
        notify: Callable[[str], object] = notify,
    ) -> None:
        self._alarms = (store if isinstance(store, HiveStore) else HiveStore(store)).alarms
        self._check_interval = check_interval
        self._notify = notify

    async def check_once(self) -> list[Alarm]:
        """Ring every alarm that is due, however long ago, and return them."""
        rung = []
        while alarm := await self._alarms.claim_due(time.time()):
            await asyncio.to_thread(self._notify, alarm.description)
            await self._alarms.mark_fired(alarm.alarm_id)
            rung.append(alarm)
        return rung

    async def run_forever(self) -> None:
        """Poll until cancelled: `asyncio.create_task(checker.run_forever())`."""
        while True:
            await self.check_once()
            await asyncio.sleep(self._check_interval)
