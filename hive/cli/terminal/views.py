"""Progress on stderr: a live table in a terminal, plain lines anywhere else."""

import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from hive import api
from hive.builds.budget import usage_of
from hive.builds.outcome import Outcome
from hive.cli.terminal.events import describe
from hive.cli.terminal.keyboard import Keyboard
from hive.cli.terminal.screens import brief_lines, plan_lines, show, spending
from hive.entry.questions import Question
from hive.errors import HiveError
from hive.i18n import tr, translated
from hive.models.types import Usage
from hive.progress import Progress
from hive.storage.audit import Event
from hive.text import duration, one_line, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_ROWS = 12
_SECONDS_BETWEEN_LINES = 10
_SHOWN_ELSEWHERE = ("idea", "drafted", "answered", "working")
_STYLES = {"pass": "green", "minor": "yellow", "fatal": "red", "needs_repair": "red"}
_MARKS = {
    "running": ("▸", "yellow"),
    "pending": ("·", "dim"),
    "accepted": ("✓", "green"),
    "dropped": ("✗", "dim"),
}


def has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


class PlainView:
    """A line for each piece of news, and one now and then while a long command runs."""

    def __init__(self) -> None:
        self._started = self._last = time.monotonic()

    def show(self, event: Event | Progress) -> None:
        with suppress(OSError):  # a screen that has gone away does not stop the work
            if event.kind == "warning":
                self._warn(f"hive: {printable(event.summary)}")
            else:
                self._follow(event)

    def ask(self, question: Question) -> str:
        lines = plan_lines(question.plan) if question.plan else question.brief and brief_lines(question.brief)
        if not lines:
            return "yes" if click.confirm(f"{question.text} {tr('Go on?')}", err=True) else "no"
        click.echo(err=True)
        show(lines, err=True)
        text = (
            tr("Your answer (Enter leaves it to HIVE)")
            if question.text
            else tr("Enter to build, or say what to change")
        )
        return str(click.prompt(f"\n{text}", default="", show_default=False, err=True))

    def close(self) -> None:
        pass

    def release_keyboard(self) -> None:
        pass

    def _warn(self, text: str) -> None:
        click.echo(text, err=True)

    def _follow(self, event: Event | Progress) -> None:
        if isinstance(event, Event) and event.kind != "input" and event.summary:
            text = describe(event)
        elif event.kind == "output" and time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES:
            text = f"… {event.summary}"
        else:
            return
        self._last = time.monotonic()
        # One write, so that workers' lines never interleave.
        line = " ".join(filter(None, (f"[{duration(self._last - self._started)}]", event.task, text)))
        click.echo(f"{line}\n", err=True, nl=False)


class LiveView(PlainView):
    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        self._build, self._activity = "", dict[str, str]()
        self._outcome: Outcome | None = None  # as of the last transition; read again when it is next drawn
        self._since, self._spent = time.monotonic(), Usage()  # that transition
        self._keyboard: Keyboard | None = None
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(
            console=Console(stderr=True),
            get_renderable=self._render,
            refresh_per_second=10,
            transient=True,
            redirect_stdout=False,
        )

    def ask(self, question: Question) -> str:
        self.close()
        answer = super().ask(question)
        self._since = time.monotonic()
        self._live.start()
        return answer

    def close(self) -> None:
        self.release_keyboard()
        self._live.stop()

    def release_keyboard(self) -> None:
        if keyboard := self._keyboard:
            self._keyboard = None
            keyboard.release()

    def _tell(self, text: str) -> None:
        try:
            api.tell(text, self._build)
            self._warn(tr("You said: {text}", text=one_line(text, 300)))
        except (HiveError, OSError) as error:
            self._warn(f"hive: {printable(str(error))}")

    def _warn(self, text: str) -> None:
        self._live.console.print(text, markup=False, highlight=False, soft_wrap=True)

    def _follow(self, event: Event | Progress) -> None:
        from rich.text import Text

        # Not before the tasks begin: what is typed ahead until then is the answer to a question.
        if event.task and not self._keyboard and has_terminal():
            self._keyboard = Keyboard(self._tell)
        if event.kind == "opened":
            self._build = event.summary
            self._live.start()
        elif isinstance(event, Progress):
            self._activity[event.task] = (
                tr("gates") if event.summary == "gates" else one_line(event.summary, 70)
            )
        elif event.kind in ("model", "spend"):
            self._spent += usage_of(event)
        elif event.kind in ("transition", "input", "note"):
            trigger = event.data["trigger"] if event.kind == "transition" else ""
            if event.kind != "note":
                self._outcome, self._since, self._spent = None, time.monotonic(), Usage()
                self._activity.pop("", None)
            if event.summary and event.kind != "input" and trigger not in _SHOWN_ELSEWHERE:
                news = (one_line(translated(event.summary), 300), _STYLES.get(trigger, "dim"))
                self._live.console.print(
                    Text.assemble((f"{event.task} " if event.task else "", "bold"), news)
                )

    def _render(self) -> "RenderableType":
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        try:
            self._outcome = outcome = self._outcome or api.status(self._build) if self._build else None
        except (HiveError, OSError):  # the build itself reports that
            outcome = None
        if not outcome:
            return ""
        tasks, accepted = outcome.tasks, sum(task.status == "accepted" for task in outcome.tasks)
        facts = [
            self._activity.get("", ""),
            tr("{done}/{all} tasks", done=accepted, all=len(tasks)) if tasks else "",
            spending(outcome.usage + self._spent),
            duration(outcome.seconds + time.monotonic() - self._since),
        ]
        self._spinner.update(
            text=Text.assemble((outcome.state.value, "bold cyan"), "  " + " · ".join(filter(None, facts)))
        )
        table = Table.grid(padding=(0, 1))
        for _ in range(4):
            table.add_column(no_wrap=True)
        urgent = sorted(tasks, key=lambda task: list(_MARKS).index(task.status))[:_MOST_ROWS]
        for task in sorted(urgent, key=tasks.index):
            mark, style = _MARKS[task.status]
            doing = self._activity.get(task.key, "") if task.status == "running" else ""
            attempt = tr("attempt {number}", number=task.attempts) if task.attempts else ""
            table.add_row(
                Text(f"{mark} {task.key}", style),
                Text(one_line(task.title, 50)),
                Text(attempt, "dim"),
                Text(doing, "cyan"),
            )
        if not (keyboard := self._keyboard):
            return Group(self._spinner, table)
        typed = Text(f"{keyboard.typed}▏") if keyboard.typed else Text(tr("Type advice, then Enter"), "dim")
        return Group(self._spinner, table, Text.assemble(("> ", "cyan"), typed))
