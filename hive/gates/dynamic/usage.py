"""Trying the lines that are to stand under "Run it", so that only lines that have run are shown."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from hive.errors import Stopped
from hive.gates.dynamic.crashes import NOT_STARTED, is_crash
from hive.gates.dynamic.launch import Launched, crash_failure, page_in, serve, unmasked
from hive.i18n import english
from hive.recipes.checkouts import Checkout
from hive.storage.records import Launch
from hive.text import one_line
from hive.workspace.processes import Finished

_PATIENCE_SECONDS = 5.0
_PROMPT = """python -c 'import json, sys
names = {"__name__": "__main__"}
for step in json.loads(sys.argv.pop()):
    exec(step, names)' "$STEPS"
"""
_SILENT_INPUT = 'mkfifo "$TMPDIR/input" && exec 0<>"$TMPDIR/input" || exit\n'
_BUG = re.compile(r"^(Name|UnboundLocal|Import|ModuleNotFound|Syntax|Reference)Error\b", re.MULTILINE)
# What a right program may die of with no arguments, settings, network, display or terminal.
_LACKS_SOMETHING = re.compile(
    r"\b(argv|environ)\b.*\n(?:[ ~^]+\n)?(?:.*<frozen os>.*\n)?(Index|Key|Value)Error"
    r"|Connection(Refused)?Error|ConnectError|URLError|gaierror|Network is unreachable"
    r"|ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH"
    r"|TclError|tkinter'|libtk|curses\.error|termios\.error|pygame\.error|Inappropriate ioctl|/dev/tty|setRawMode"
)
_NO_TOOL = re.compile(r"python[\d.]*: No module named \w+$", re.MULTILINE)
_NO_FILE = re.compile(r"(?im)^.*(?:FileNotFound|ENOENT|\(os error 2\)|NoSuchFile).*$")


@dataclass(frozen=True)
class Usage:
    """One way to show how the project is run."""

    kind: Literal["plan", "session", "command", "prompt", "page"]
    steps: tuple[str, ...]
    want: str = ""  # what the user said that the steps print
    url: str = ""

    @property
    def lines(self) -> list[str]:
        if self.kind != "prompt":
            return list(self.steps)
        typed = (">>> " + step.replace("\n", "\n... ") for step in self.steps)
        return ["python", *typed, *([self.want] if self.want else [])]


def try_usages(usages: Sequence[Usage], start: Callable[[Usage], Checkout]) -> tuple[list[str], Launched]:
    """The lines of the first that ran, and all that was seen. `start` gives a clean copy.

    Lines at a Python prompt start no program, so the programs after them are tried as well.
    """
    shown, seen = list[str](), Launched()
    for usage in usages:
        if shown and usage.kind == "prompt":
            continue
        lines, tried = _TRIALS[usage.kind](usage, partial(start, usage))
        shown = shown or lines
        seen = Launched(
            tried.failure, [*seen.unguarded, *tried.unguarded], seen.screenshots | tried.screenshots
        )
        if tried.failure or (lines and usage.kind != "prompt"):
            break
    return shown, seen


def _plan(usage: Usage, start: Callable[[], Checkout]) -> tuple[list[str], Launched]:
    """The gate before this one has run it."""
    return usage.lines, Launched()


def _session(usage: Usage, start: Callable[[], Checkout]) -> tuple[list[str], Launched]:
    """Its output has been compared already, but beside the test tools."""
    checkout = start()
    for step in usage.steps:
        done = checkout.serve(step)
        # The step itself calls a test tool, which no change to the project would bring.
        if done.code in NOT_STARTED or done.timed_out or _NO_TOOL.search(done.stderr):
            return [], _not_shown(checkout, step, done)
        if is_crash(done.code, done.output) and not _is_expected(done, usage.want):
            return [], Launched(crash_failure(checkout, step, done.output))
    return usage.lines, Launched() if is_crash(1, usage.want) else unmasked(usage.steps, start)


def _prompt(usage: Usage, start: Callable[[], Checkout]) -> tuple[list[str], Launched]:
    checkout, line = start(), f">>> {usage.steps[-1]}"
    done = checkout.serve(_PROMPT, STEPS=json.dumps(usage.steps))
    if done.ok or _is_expected(done, usage.want):
        return usage.lines, Launched()
    if is_crash(done.code, done.output) and not _lacks_something(done, "") and "EOFError" not in done.stderr:
        return [], Launched(crash_failure(checkout, line, done.output))
    return [], _not_shown(checkout, line, done)


def _command(usage: Usage, start: Callable[[], Checkout]) -> tuple[list[str], Launched]:
    """Nobody promised that this line succeeds as it stands, so only a crash counts against the program."""
    [command], checkout = usage.steps, _hurried(start(), _PATIENCE_SECONDS)
    done = checkout.serve(command, PYTHONUNBUFFERED="1")
    if done.timed_out:
        return _still_running(command, usage.url or page_in(done.output), start)
    if done.ok:
        return usage.lines, unmasked(usage.steps, lambda: _hurried(start(), 2 * _PATIENCE_SECONDS))
    if is_crash(done.code, done.output) and not _lacks_something(done, command):
        again = _hurried(start(), 1 + 3 * done.seconds)
        if _BUG.search(done.output) or not again.serve(_SILENT_INPUT + command).timed_out:
            return [], Launched(crash_failure(checkout, command, done.output))
        note = english("`{command}` starts and waits for input. It was given none.", command=command)
        return usage.lines, Launched(unguarded=[note])
    if re.search(r"(?i)\busage:", done.output) and start().serve(helping := f"{command} --help").ok:
        note = english("`{command}` needs arguments, so only its --help was run.", command=command)
        return [helping], Launched(unguarded=[note])
    return [], _not_shown(checkout, command, done)


def _still_running(command: str, url: str, start: Callable[[], Checkout]) -> tuple[list[str], Launched]:
    if url and (seen := _served(command, url, start)):
        return [command], seen
    note = english(
        "`{command}` starts and keeps running. It was stopped after {seconds:g} s.",
        command=command,
        seconds=_PATIENCE_SECONDS,
    )
    return [command], Launched(unguarded=[note])


def _page(usage: Usage, start: Callable[[], Checkout]) -> tuple[list[str], Launched]:
    if seen := _served(usage.steps[0], usage.url, start):
        return usage.lines, seen
    return [], Launched(unguarded=[english("index.html could not be served here, so it was not opened.")])


def _served(command: str, url: str, start: Callable[[], Checkout]) -> Launched | None:
    """None where nothing answers: the address was only a guess."""
    try:
        seen = serve(start(), Launch(command, url), seconds=2 * _PATIENCE_SECONDS)
    except Stopped:  # no loopback, or the port is taken
        return None
    is_crashing = seen.failure and is_crash(1, seen.failure.detail)
    return seen if seen.answered or is_crashing else None


def _hurried(checkout: Checkout, seconds: float) -> Checkout:
    return replace(checkout, policy=replace(checkout.policy, seconds=seconds))


def _lacks_something(done: Finished, command: str) -> bool:
    """A README's example may also name a file that its reader is to bring."""
    named = [word.strip("'\"") for word in command.split()[1:] if not word.endswith((".py", ".js"))]
    lacks_file = any(
        word in line for line in _NO_FILE.findall(done.output) for word in named if len(word) > 2
    )
    return lacks_file or bool(_LACKS_SOMETHING.search(done.output))


def _is_expected(done: Finished, want: str) -> bool:
    """Whether the user's own example shows this exception."""
    raised = re.findall(r"(?m)^(?:\w+\.)*(\w+)(?::|$)", done.stderr)
    wanted = re.findall(r"\w*(?:Error|Exception)\b|^Traceback", want)
    return bool(raised and (wanted or raised[-1] in want)) and not _BUG.search(done.stderr)


def _not_shown(checkout: Checkout, command: str, done: Finished) -> Launched:
    last = checkout.tidy(done.output).strip().rpartition("\n")[2]
    note = english(
        "`{command}` could not be tried as it stands (status {status:d}): {output}",
        command=command,
        status=done.code,
        output=one_line(last, 120),
    )
    return Launched(unguarded=[note])


_TRIALS = {"plan": _plan, "session": _session, "command": _command, "prompt": _prompt, "page": _page}
