"""One command's turn at a build: its lock, signals, the dialogue, and the last screen."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NoReturn

import click
import msgspec

from hive.cli import preflight
from hive.cli.screens import brief_lines, outcome_lines, print_json, show
from hive.cli.signals import on_stop_signals
from hive.cli.views import PlainView, view_for
from hive.errors import HiveError, Interrupted, Waiting
from hive.i18n import tr
from hive.models.remote import load_sdk
from hive.orchestrator.builds import Build
from hive.orchestrator.checkpoint import Options
from hive.orchestrator.machine import State
from hive.orchestrator.outcome import outcome_of
from hive.orchestrator.requests import checked_words
from hive.orchestrator.run import Run, as_stop
from hive.settings.endpoint import Endpoint
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.storage.records import Brief
from hive.text import printable
from hive.workspace.processes import kill_all
from hive.workspace.sandbox import Sandbox

_SECONDS_TO_UNWIND = 1.0
_SECONDS_TO_STOP = 1.6


def with_flags(options: Options, flags: dict[str, Any]) -> Options:
    """Of the variables, only the names are kept here."""
    given = {name: value for name, value in flags.items() if value is not None}
    return msgspec.structs.replace(
        options, **given | {"env": list(dict.fromkeys([*options.env, *given.get("env", ())]))}
    )


class Session:
    """Inside it, every way of ending prints one message, and with --json one object."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.build: Build | None = None
        self._run: Run | None = None
        self._held = ExitStack()  # the build's lock, which an interrupted process keeps until it is gone
        self._signalled = False
        self._leaving = threading.Lock()
        self._setup: tuple[set[Endpoint], Sandbox] | None = None

    def check(self, settings: Settings, options: Options) -> None:
        """Comes before the request is recorded, so that a setup which cannot work changes nothing."""
        self._setup = preflight.check_setup(settings, options), preflight.sandbox_for(settings, options)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        with on_stop_signals(self._on_signal):
            try:
                yield
            except BaseException as cause:
                # A library may have turned the interrupt into an error of its own.
                if self._signalled or isinstance(cause, KeyboardInterrupt | click.Abort | Interrupted):
                    self._leave()
                self._held.close()
                if not isinstance(cause, HiveError | OSError):
                    raise
                error = as_stop(cause) if isinstance(cause, OSError) else cause
                self._report(error)
                sys.exit(error.exit_status)

    def carry_out(
        self, build: Build, settings: Settings, prepare: Callable[[Run], None], *, detach: bool
    ) -> NoReturn:
        """`prepare` records what the user asked for. Then the build runs, here or in the background."""
        self.build = build
        self._held.enter_context(build.locked())
        self._run = run = Run(build, settings)
        view = view_for(run)
        run.recover()
        prepare(run)
        if run.checkpoint.state is State.DONE:
            run.learn()
        elif not detach:
            self._drive(run, view)
        self._held.close()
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
        assert self._setup
        endpoints, sandbox = self._setup
        for caveat in sandbox.caveats if sandbox.name != "bubblewrap" else ():
            warn_once(caveat)
        with run.noting_stops():
            for endpoint in endpoints:
                if endpoint.provider == "embedded":
                    preflight.fetch_embedded(endpoint.model, yes=options.yes)
            preflight.try_servers(settings, sandbox)
        with view.showing(), suppress(_Unanswered):
            context = run.connect(sandbox, lambda brief: _ask(run, view, brief))
            if settings.cluster.scheduler:
                from hive.cluster.pool import ClusterWorkers

                with run.noting_stops():
                    context.workers = ClusterWorkers(run)
            # An SDK is slow to import, so it loads while the starting tree is tested.
            with ThreadPoolExecutor(1) as meanwhile:
                meanwhile.map(load_sdk, [each for each in endpoints if each.provider != "embedded"])
                run.drive(context)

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
        if self._run:
            self._run.audit.halted = Interrupted(tr("Interrupted. No finished work is lost."))
        kill_all()

    def _leave(self) -> NoReturn:
        """Workers may be waiting for a model, and must not hold the process up."""
        self._signalled = True
        self._halt()
        with self._leaving:
            again = " " + tr("Go on with `hive resume {build}`.", build=self.build.id) if self.build else ""
            try:
                self._report(Interrupted(tr("Interrupted. No finished work is lost.") + again))
            finally:
                os._exit(Interrupted.exit_status)

    def _report(self, error: HiveError) -> None:
        with suppress(OSError):  # stderr may be a file on the disk that is full
            click.echo(f"hive: {printable(str(error))}", err=True)
        if not self.as_json:
            return
        fields: dict[str, Any] = {"build": None, "state": None, "project": None, "workspace": None}
        with suppress(HiveError, OSError):
            if self.build:
                fields |= {"build": self.build.id, "workspace": str(self.build.folder)}
                fields = msgspec.to_builtins(outcome_of(self.build, running=False if self._run else None))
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


def _after(seconds: float, act: Callable[[], object]) -> None:
    timer = threading.Timer(seconds, act)
    timer.daemon = True
    timer.start()
