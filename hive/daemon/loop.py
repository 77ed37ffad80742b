"""HiveDaemon: builds, alarms, watchers and the agents' cycles, side by side, so that none delays another."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from hive.daemon.agents.cycles import AgentCycles
from hive.daemon.awake import kept_awake
from hive.daemon.presence import sole_daemon
from hive.daemon.queue.caps import Caps
from hive.daemon.queue.supervisor import BuildCommand, BuildSupervisor
from hive.daemon.watchers import watchers
from hive.entry.background import resume_command
from hive.errors import HiveError
from hive.i18n import tr
from hive.memory.store import HiveStore
from hive.settings.load import load_settings
from hive.settings.paths import hive_home
from hive.text import one_line
from hive.tools.alarms import AlarmChecker

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5

_Chore = Callable[[], Awaitable[None]]


class HiveDaemon:
    """Everything it knows is on disk, so a daemon that is killed goes on where it was when started again.

    In `test_mode`, agents get fixed replies and queued builds stay queued. `build_command` gives the
    command line that runs a build, from its id.
    """

    def __init__(
        self,
        hive_dir: Path | str | None = None,
        *,
        test_mode: bool = False,
        cycle_seconds: float | None = None,
        build_command: BuildCommand = resume_command,
    ) -> None:
        self._settings = load_settings()
        settings = self._settings.daemon
        self.hive_dir = Path(hive_dir or hive_home()).expanduser().absolute()
        self.store = HiveStore(self.hive_dir / "hive.db")
        self._test_mode = test_mode
        self._cycle_seconds = settings.cycle_seconds if cycle_seconds is None else cycle_seconds
        self._builds = BuildSupervisor(self.hive_dir, Caps.from_settings(settings), build_command)
        self._stopping = asyncio.Event()
        self._failing: dict[_Chore, str] = {}

    async def start(self, max_cycles: int | None = None) -> None:
        """Run until `stop()` or cancellation, or until so many cycles and their goals have ended."""
        self._stopping = asyncio.Event()  # before the first await, or a `stop()` meanwhile would be lost
        await self.store.initialize()
        await asyncio.to_thread(self._builds.forget_removed)
        with sole_daemon(self.hive_dir, test_mode=self._test_mode), kept_awake():
            log.info(tr("The daemon started (pid {pid}).", pid=os.getpid()))
            if self._test_mode:
                log.info(tr("Test mode: agents get fixed replies, and queued builds stay queued."))
            cycles = AgentCycles(self.hive_dir, self.store, test_mode=self._test_mode)
            cycling = asyncio.create_task(self._cycle(cycles, max_cycles))
            polling = [
                asyncio.create_task(self._poll(chore)) for chore in (self._tend_builds, self._ring_alarms)
            ]
            # Outside work goes to the home's own daemon, not to one that a program keeps elsewhere.
            sources = (
                watchers(self._settings, test_mode=self._test_mode) if self.hive_dir == hive_home() else ()
            )
            endless = [cycling, *(asyncio.create_task(self._survive(watcher)) for watcher in sources)]
            try:
                await self._stopping.wait()
            finally:
                self.stop()
                for task in endless:
                    task.cancel()
                await asyncio.wait([*endless, *polling])
                await asyncio.gather(cycles.interrupt(), asyncio.to_thread(self._builds.shut_down))
                log.info(tr("The daemon stopped."))

    def stop(self) -> None:
        """Make `start` return. Goals and builds that are under way go on at the next start."""
        self._stopping.set()

    async def _cycle(self, cycles: AgentCycles, max_cycles: int | None) -> None:
        for number in count() if max_cycles is None else range(max_cycles):
            if number:
                await asyncio.sleep(self._cycle_seconds)
            await self._survive(cycles.run_cycle)
        await cycles.drain()
        self.stop()

    async def _poll(self, chore: _Chore) -> None:
        while not self._stopping.is_set():
            await self._survive(chore)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), min(POLL_SECONDS, self._cycle_seconds))

    async def _tend_builds(self) -> None:
        await asyncio.to_thread(self._builds.tick, may_start=not self._test_mode)

    async def _ring_alarms(self) -> None:
        for alarm in await AlarmChecker(self.store).check_once():
            agent, text = one_line(alarm.agent_id), one_line(alarm.description)
            log.info(tr("Alarm from {agent}: {text}", agent=agent, text=text))

    async def _survive(self, chore: _Chore) -> None:
        """A full disk may be emptied again, so a chore that fails is tried at its next turn.

        Its failure is logged once for as long as it lasts.
        """
        try:
            await chore()
        except Exception as error:
            if repr(error) != self._failing.get(chore):
                log.error("%s", error, exc_info=not isinstance(error, HiveError))
            self._failing[chore] = repr(error)
        else:
            self._failing.pop(chore, None)
