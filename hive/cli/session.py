"""One command's call of the API: its signals, its questions, and the last screen."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NoReturn

import click

from hive.builds.outcome import Outcome, outcome_of
from hive.builds.states import State
from hive.builds.store import Build, all_builds
from hive.cli.choosing import chosen_build
from hive.cli.failures import explained
from hive.cli.terminal.display import print_json
from hive.cli.terminal.screens import advice_receipt, outcome_lines, show
from hive.cli.terminal.signals import on_stop_signals
from hive.cli.terminal.views import LiveView, PlainView, has_terminal
from hive.errors import HiveError, Interrupted, StopFlag, Stopped
from hive.i18n import tr
from hive.progress import Progress
from hive.settings.paths import workspaces_dir
from hive.storage.audit import Event
from hive.text import printable
from hive.workspace.processes import kill_all

_SECONDS_TO_UNWIND = 1.0
_SECONDS_TO_STOP = 1.6


class Session:
    """Inside it, every way of ending prints one message, and with --json one object."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._build = ""
        self._stop, self._leaving = StopFlag(), threading.Lock()
        self._signalled = False
        self._view = PlainView()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        with on_stop_signals(self._on_signal):
            try:
                yield
            except BaseException as cause:
                # A library may have turned the interrupt into an error of its own.
                if self._signalled or isinstance(cause, KeyboardInterrupt | click.Abort | Interrupted):
                    self._leave()
                if not isinstance(cause, HiveError | OSError):
                    raise
                error = explained(cause) if isinstance(cause, OSError) else cause
                self._report(error)
                sys.exit(error.exit_status)

    def call(
        self, function: Callable[..., Outcome], *, with_versions: bool = False, **flags: Any
    ) -> NoReturn:
        self._view = view = LiveView() if sys.stderr.isatty() else PlainView()

        def on_event(event: Event | Progress) -> None:
            self._build = event.summary if event.kind == "opened" else self._build
            view.show(event)

        ask = view.ask if has_terminal() else None
        with self.guarded():
            if "build" in flags and not flags["build"] and all_builds():
                flags["build"] = chosen_build(None, with_versions=with_versions).id
            with closing(view):
                outcome = function(on_event=on_event, on_question=ask, stop=self._stop, **flags)
            if outcome.error:
                self._report(Stopped(outcome.error))
                sys.exit(outcome.exit_status)
            if handed_on := _handed_on(outcome, flags):
                follow = tr("Follow it with `hive status {build} --wait`.", build=outcome.build)
                click.echo(f"{handed_on} {follow}", err=self._as_json)
            else:
                click.echo("", err=True)
                show(outcome_lines(outcome), err=self._as_json)
            if self._as_json:
                print_json(outcome.to_json())
            sys.exit(0 if handed_on else outcome.exit_status)

    def _on_signal(self, number: int, frame: object) -> None:
        if self._signalled:
            return
        self._signalled = True
        self._halt()
        # Every step is crash-safe, so leaving abruptly is an option if unwinding, or printing, hangs.
        _after(_SECONDS_TO_UNWIND, self._leave)
        _after(_SECONDS_TO_STOP, lambda: os._exit(Interrupted.exit_status))
        raise KeyboardInterrupt

    def _halt(self) -> None:
        """A shutdown signals the tests' processes too, and their death must not count as a failure."""
        self._stop.set()
        kill_all()
        self._view.release_keyboard()

    def _leave(self) -> NoReturn:
        """Workers may be waiting for a model, and must not hold the process up."""
        self._signalled = True
        self._halt()
        with self._leaving:
            again = " " + tr("Go on with `hive resume {build}`.", build=self._build) if self._build else ""
            try:
                self._report(Interrupted(tr("Interrupted. No finished work is lost.") + again))
            finally:
                os._exit(Interrupted.exit_status)

    def _report(self, error: HiveError) -> None:
        with suppress(OSError):  # stderr may be a file on the disk that is full
            click.echo(f"hive: {printable(str(error))}", err=True)
        if not self._as_json:
            return
        fields: dict[str, Any] = {"build": None, "state": None, "project": None, "workspace": None}
        with suppress(HiveError, OSError):
            if self._build:
                build = Build(workspaces_dir() / self._build)
                fields |= {"build": build.id, "workspace": str(build.folder)}
                fields = outcome_of(build, running=False if self._signalled else None).to_json()
        print_json({**fields, "error": str(error)})


def _handed_on(outcome: Outcome, flags: dict[str, Any]) -> str:
    if flags.get("queue"):
        from hive.daemon.control import daemon_status

        idle = "" if daemon_status().running else " " + tr("It waits for `hive start`.")
        return tr("Build {build} is queued.", build=outcome.build) + idle
    if flags.get("hint") is not None and outcome.running and not flags["detach"]:
        return advice_receipt(outcome)
    is_detached = (
        flags["detach"] and outcome.state is not State.DONE and (outcome.running or not outcome.verdict)
    )
    return tr("Build {build} is running in the background.", build=outcome.build) if is_detached else ""


def _after(seconds: float, act: Callable[[], object]) -> None:
    timer = threading.Timer(seconds, act)
    timer.daemon = True
    timer.start()
