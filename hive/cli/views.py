"""Progress on stderr: a live table in a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from hive.cli.events import describe, headline
from hive.cli.screens import duration, spending
from hive.i18n import tr
from hive.orchestrator.run import Run
from hive.storage.audit import Event
from hive.text import one_line

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_ROWS = 12
_SECONDS_BETWEEN_LINES = 10
_SHOWN_ELSEWHERE = ("idea", "drafted", "answered", "working")
_MARKS = {
    "running": ("▸", "yellow"),
    "pending": ("·", "dim"),
    "accepted": ("✓", "green"),
    "dropped": ("✗", "dim"),
}


class ProgressLines:
    """A line for each piece of news, and one now and then while a long command runs."""

    def __init__(self) -> None:
        self._started = self._last = time.monotonic()

    def tell(self, text: str, is_news: bool = True, task: str = "") -> None:
        if text and (is_news or time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES):
            self._last = time.monotonic()
            parts = (f"[{duration(self._last - self._started)}]", task, text if is_news else f"… {text}")
            # One write, so that workers' lines never interleave.
            with suppress(OSError):
                click.echo(" ".join(filter(None, parts)) + "\n", err=True, nl=False)


class PlainView(ProgressLines):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run
        run.audit.listeners.append(self._tell)
        run.audit.progress = lambda task, text: self.tell(run.redact(text), False, task)

    @contextmanager
    def showing(self) -> Iterator[None]:
        yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        yield

    def _tell(self, event: Event) -> None:
        if event.kind != "input" and event.summary:
            self.tell(describe(event), task=event.task)


class LiveView(PlainView):
    def __init__(self, run: Run) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        super().__init__(run)
        self._before = run.checkpoint.seconds
        self._activity: dict[str, str] = {}
        self._spinner = Spinner("dots", style="cyan")
        run.audit.announce = self._activity.__setitem__
        run.audit.progress = lambda task, text: self._activity.update({task: one_line(run.redact(text), 70)})
        self._live = Live(
            console=Console(stderr=True), get_renderable=self._render, transient=True, redirect_stdout=False
        )

    @contextmanager
    def showing(self) -> Iterator[None]:
        with self._live:
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._live.stop()
        began = time.monotonic()
        yield
        self._started += time.monotonic() - began
        self._live.start()

    def _tell(self, event: Event) -> None:
        from rich.text import Text

        if event.kind == "transition" and not event.task:
            self._activity.pop("", None)
        is_news = event.kind == "note" or (
            event.kind == "transition" and event.data["trigger"] not in _SHOWN_ELSEWHERE
        )
        if is_news and event.summary:
            trigger = event.data["trigger"] if event.kind == "transition" else ""
            style = {"pass": "green", "minor": "yellow", "fatal": "red", "needs_repair": "red"}.get(
                trigger, "dim"
            )
            self._live.console.print(
                Text.assemble(
                    (f"{event.task} " if event.task else "", "bold"), (one_line(headline(event), 300), style)
                )
            )

    def _doing(self, task: str) -> str:
        activity = self._activity.get(task, "")
        return tr("gates") if activity == "gates" else activity

    def _render(self) -> "RenderableType":
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        now, budget = self._run.checkpoint, self._run.budget
        tasks = list(now.tasks.items())
        seconds = self._before + time.monotonic() - self._started
        facts = [
            self._doing(""),
            spending(budget.spent if budget else now.usage),
            duration(seconds),
        ]
        if tasks:
            facts.insert(
                1,
                tr(
                    "{done}/{all} tasks",
                    done=sum(each.status == "accepted" for _, each in tasks),
                    all=len(tasks),
                ),
            )
        self._spinner.update(
            text=Text.assemble((now.state.value, "bold cyan"), "  " + " · ".join(filter(None, facts)))
        )
        table = Table.grid(padding=(0, 1))
        for _ in range(4):
            table.add_column(no_wrap=True)
        urgent = {
            key for key, _ in sorted(tasks, key=lambda item: list(_MARKS).index(item[1].status))[:_MOST_ROWS]
        }
        for key, progress in (item for item in tasks if item[0] in urgent):
            mark, style = _MARKS[progress.status]
            doing = self._doing(key) if progress.status == "running" else ""
            attempt = tr("attempt {number}", number=progress.attempt) if progress.attempt else ""
            title = Text(one_line(self._run.build.task(key).title, 50))
            table.add_row(Text(f"{mark} {key}", style), title, Text(attempt, "dim"), Text(doing, "cyan"))
        return Group(self._spinner, table)


def view_for(run: Run) -> PlainView:
    return LiveView(run) if sys.stderr.isatty() else PlainView(run)
