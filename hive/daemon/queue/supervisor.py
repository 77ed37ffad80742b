"""Runs queued builds as child processes, and takes over those that an earlier daemon left running."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from hive.builds.queue import BuildQueue, QueueEntry, QueueState, is_job
from hive.daemon.presence import daemon_dir
from hive.daemon.queue.caps import Caps
from hive.entry.background import resume_command
from hive.i18n import tr
from hive.storage.locks import hold, is_held

log = logging.getLogger(__name__)

BuildCommand = Callable[[str], Sequence[str]]

MAX_RERUNS = 3
GRACE_SECONDS = 20
_OUTCOMES: dict[int, QueueState] = {0: "done", 1: "failed", 3: "waiting", 4: "stopped"}


class BuildSupervisor:
    def __init__(self, hive_dir: Path, caps: Caps, command: BuildCommand = resume_command) -> None:
        self._queue = BuildQueue(hive_dir)
        self._folder = daemon_dir(hive_dir)
        self._caps = caps
        self._command = command
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def tick(self, *, may_start: bool = True) -> None:
        """Record the builds that have ended, and start those that fit."""
        self._collect()
        entries = self._queue.entries()
        withdrawn = [each for each in entries if each.pid and self._queue.is_withdrawn(each.build)]
        self._signal(withdrawn, signal.SIGTERM)
        if not (may_start and any(entry.state == "queued" for entry in entries)):
            return
        running = [
            entry for entry in entries if entry.state == "running" or self._queue.is_alive(entry.build)
        ]
        queued = [entry for entry in entries if entry.state == "queued" and entry not in running]
        for entry in self._caps.admit(queued, running):
            self._start(entry)

    def shut_down(self) -> None:
        """Interrupt the daemon's builds, and queue them for its next start. A user's own are left alone."""
        self._collect()
        for request in (signal.SIGTERM, signal.SIGKILL):
            self._signal(self._queue.entries(), request)
            deadline = time.monotonic() + GRACE_SECONDS
            while self._our_pids(self._queue.entries()) and time.monotonic() < deadline:
                time.sleep(0.05)
        self._collect(on_purpose=True)

    def forget_removed(self) -> None:
        """Drop the ended builds whose workspaces have been cleaned away."""
        for entry in self._queue.entries():
            if entry.state not in ("queued", "running") and not self._queue.workspace(entry.build).exists():
                self._queue.forget(entry.build)

    def _signal(self, entries: list[QueueEntry], request: signal.Signals) -> None:
        for pid in self._our_pids(entries):
            with suppress(ProcessLookupError):
                os.kill(pid, request)

    def _our_pids(self, entries: list[QueueEntry]) -> list[int]:
        # A held child lock shows that the recorded pid has not passed to another process.
        return [
            entry.pid
            for entry in entries
            if entry.pid and (self._child_runs(entry.build) or is_held(self._queue.child_lock(entry.build)))
        ]

    def _child_runs(self, build: str) -> bool:
        return build in self._children and self._children[build].poll() is None

    def _collect(self, *, on_purpose: bool = False) -> None:
        for entry in self._queue.entries():
            if entry.state != "running" or self._child_runs(entry.build) or self._queue.is_alive(entry.build):
                continue
            # The exit status of an earlier daemon's child is lost; its checkpoint is not.
            status = self._children[entry.build].returncode if entry.build in self._children else None
            if status is not None and 0 <= status < 128:  # the rest, 130 included, are signals
                self._record(entry, _OUTCOMES.get(status, "error"))
            elif verdict := self._queue.verdict(entry.build):
                self._record(entry, verdict)
            elif on_purpose:
                self._record(entry, "queued")
            else:
                log.warning(tr("Build {build} was cut short.", build=entry.build))
                self._record(entry, "queued" if entry.crashes < MAX_RERUNS else "stopped", crashed=True)
            self._children.pop(entry.build, None)

    def _start(self, entry: QueueEntry) -> None:
        # Resuming a FAILED build would grant it a new allowance, which is for the user to do.
        if verdict := self._queue.verdict(entry.build):
            self._record(entry, verdict)
            return
        try:
            with (
                hold(self._queue.child_lock(entry.build)) as lock,
                (self._queue.workspace(entry.build) / "output.log").open("ab") as output,
            ):
                self._queue.record(entry.build, "running")
                child = self._children[entry.build] = subprocess.Popen(
                    (self._queue.job_command if is_job(entry.build) else self._command)(entry.build),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=self._folder,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
        except OSError as error:
            log.error(tr("Build {build} cannot be started: {error}", build=entry.build, error=error))
            self._record(entry, "error")
            return
        self._record(entry, "running", pid=child.pid)

    def _record(
        self, entry: QueueEntry, state: QueueState, *, pid: int | None = None, crashed: bool = False
    ) -> None:
        self._queue.record(entry.build, state, pid=pid, crashed=crashed)
        log.info(tr("Build {build}: {state}", build=entry.build, state=state))
