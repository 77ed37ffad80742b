"""One command's turn at a build: its lock, signals, the dialogue, and the last screen."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click
import msgspec

from hive.cli import preflight
from hive.cli.screens import brief_lines, outcome_lines, print_json, show
from hive.cli.views import PlainView, view_for
from hive.errors import HiveError, Interrupted, Waiting
from hive.i18n import tr
from hive.orchestrator.builds import Build
from hive.orchestrator.checkpoint import Options
from hive.orchestrator.machine import State
from hive.orchestrator.outcome import outcome_of
from hive.orchestrator.requests import checked_words
from hive.orchestrator.run import Run, as_stop
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.storage.records import Brief
from hive.text import printable
from hive.workspace.processes import kill_all

_SECONDS_TO_STOP = 1.5


def with_flags(options: Options, flags: dict[str, Any]) -> Options:
    return msgspec.structs.replace(
        options, **{name: value for name, value in flags.items() if value is not None}
    )


class Session:
    """Inside it, every way of ending prints one message, and with --json one object."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.build: Build | None = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            with _interruptible():
                yield
        except (KeyboardInterrupt, click.Abort, Interrupted):
            kill_all()
            again = " " + tr("Go on with `hive resume {build}`.", build=self.build.id) if self.build else ""
            self._report(Interrupted(tr("Interrupted. Nothing is lost.") + again))
            sys.stdout.flush()
            os._exit(Interrupted.exit_status)  # workers may be waiting for a model, and must not hold us up
        except (HiveError, OSError) as cause:
            error = as_stop(cause) if isinstance(cause, OSError) else cause
            self._report(error)
            sys.exit(error.exit_status)

    def carry_out(
        self, build: Build, settings: Settings, prepare: Callable[[Run], None], *, detach: bool
    ) -> NoReturn:
        """`prepare` records what the user asked for. Then the build runs, here or in the background."""
        self.build = build
        with build.locked():
            run = Run(build, settings)
            view = view_for(run)
            run.recover()
            prepare(run)
            if run.checkpoint.state is State.DONE:
                run.learn()
            elif not detach:
                self._drive(run, view)
        if detach and run.checkpoint.state is not State.DONE:
            _detach(build)
            self.announce(tr("Build {build} is running in the background.", build=build.id))
        outcome = outcome_of(build, running=False)
        click.echo("", err=True)
        show(outcome_lines(outcome), err=self.as_json)
        if self.as_json:
            print_json(outcome)
        sys.exit(outcome.exit_status)

    def announce(self, message: str) -> NoReturn:
        assert self.build
        follow = tr("Follow it with `hive status {build} --wait`.", build=self.build.id)
        click.echo(f"{message} {follow}", err=self.as_json)
        if self.as_json:
            print_json(outcome_of(self.build))
        sys.exit(0)

    def _drive(self, run: Run, view: PlainView) -> None:
        settings, options = run.settings, run.checkpoint.options
        sandbox = preflight.sandbox_for(settings, options)
        for caveat in sandbox.caveats if sandbox.name != "bubblewrap" else ():
            warn_once(caveat)
        with run.noting_stops():
            for endpoint in preflight.check_setup(settings, options):
                if endpoint.provider == "embedded":
                    preflight.fetch_embedded(endpoint.model, yes=options.yes)
        with view.showing(), suppress(_Unanswered):
            run.drive(run.connect(sandbox, lambda brief: _ask(run, view, brief)))

    def _report(self, error: HiveError) -> None:
        click.echo(f"hive: {printable(str(error))}", err=True)
        if not self.as_json:
            return
        fields: dict[str, Any] = {"build": None, "state": None, "project": None, "workspace": None}
        with suppress(HiveError, OSError):
            fields = msgspec.to_builtins(outcome_of(self.build, running=False)) if self.build else fields
        print_json({**fields, "error": str(error)})


class _Unanswered(Waiting):
    pass


def _ask(run: Run, view: PlainView, brief: Brief) -> str:
    if not preflight.has_terminal():
        raise _Unanswered
    began = time.monotonic()
    with view.paused():
        click.echo(err=True)
        show(brief_lines(brief), err=True)
        question = (
            tr("Your answer (Enter leaves it to HIVE)")
            if brief.questions
            else tr("Enter to build, or say what to change")
        )
        answer: str = click.prompt(f"\n{question}", default="", show_default=False, err=True)
    run.pause_clock(time.monotonic() - began)
    return checked_words(answer, run.settings) if answer.strip() else ""


def _detach(build: Build) -> None:
    """Returns once the child holds the build's lock, so that `hive status --wait` cannot miss it."""
    with (build.folder / "output.log").open("ab") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "hive", "resume", build.id],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    while child.poll() is None and not build.is_running():
        time.sleep(0.05)


@contextmanager
def _interruptible() -> Iterator[None]:
    def interrupt(number: int, frame: object) -> NoReturn:
        # Every step is crash-safe, so leaving abruptly is always an option.
        watchdog = threading.Timer(_SECONDS_TO_STOP, os._exit, [Interrupted.exit_status])
        watchdog.daemon = True
        watchdog.start()
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
