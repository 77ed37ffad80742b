"""Really starting the program: a command is run; a server is started, asked for a page and stopped."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from hive.errors import Stopped
from hive.gates.dynamic.crashes import hidden_failures, may_hide_a_failure
from hive.gates.dynamic.pages import Page, page_seen, ready_to_look
from hive.gates.dynamic.visitor import PORT_TAKEN
from hive.i18n import english
from hive.recipes.checkouts import Checkout
from hive.storage.records import Failure, Launch
from hive.text import clip

_NOT_A_RUN = re.compile(
    r"(sudo |\w+=\S* )*("
    r"(pip[3x]?|pytest|tox|git|cd|export|source|curl|wget|brew|apt|apt-get|docker|mkdir|chmod|\.)\s"
    r"|(python3?|py) -m (pip|venv|pytest|unittest|build)\b|node .*--test\b|(npx )?(tsc|vitest|jest)\b"
    r"|(npm|yarn|pnpm|uv|poetry|cargo|go|make)( run)? (i|install|ci|link|pip|venv|sync|add|tool|build|test|pytest)\s)"
)
_PLACEHOLDER = re.compile(r"<[\w -]+>|\s\[[\w-]|\.\.\.|…|/path/to/")
_PAGE = re.compile(r"http://(?:127\.0\.0\.1|localhost):\d{1,5}[\w/.?=&%-]*")
_NOT_A_GET = re.compile(r"\b(POST|PUT|PATCH|DELETE)\b| (-d|--data|--json)\b")


@dataclass(frozen=True)
class Launched:
    failure: Failure | None = None
    unguarded: list[str] = field(default_factory=list)
    screenshots: dict[str, bytes] = field(default_factory=dict)  # by URL
    answered: bool = False  # a server did


def try_launch(launch: Launch, start: Callable[[], Checkout]) -> Launched:
    """`start` gives a clean copy."""
    checkout = start()
    if launch.url:
        return serve(checkout, launch, seconds=30)
    done = checkout.serve(launch.command)
    if done.ok:
        return unmasked([launch.command], start)
    if done.timed_out:
        return Launched(
            _failure(checkout, english("`{command}` did not end", command=launch.command), done.output)
        )
    return Launched(crash_failure(checkout, launch.command, done.output))


def unmasked(lines: Sequence[str], start: Callable[[], Checkout]) -> Launched:
    """For lines that succeeded, perhaps only thanks to `| head`, `|| true` or `; echo`."""
    if not (masking := [line for line in lines if may_hide_a_failure(line)]):
        return Launched()
    checkout = start()
    crash, failed = hidden_failures(checkout, lines)
    if crash:
        return Launched(crash_failure(checkout, masking[0], crash))
    notes: list[str] = [
        english("`{command}` ends with an error status, which the rest of its line hides.", command=command)
        for command in failed
    ]
    return Launched(unguarded=notes)


def serve(checkout: Checkout, launch: Launch, seconds: float) -> Launched:
    if obstacle := checkout.sandbox.loopback_obstacle(checkout.policy.tcp):
        raise Stopped(obstacle)
    seconds, checkout = min(seconds, checkout.policy.seconds / 2), ready_to_look(checkout)
    # The requests have to come from inside the sandbox, which has a loopback of its own.
    done = checkout.serve(
        '"$PYTHON" -I "$PAGE_SCRIPTS/visitor.py" "$SERVER" "$URL" "$WAIT" "$LOOK"',
        SERVER=launch.command,
        URL=launch.url,
        WAIT=str(seconds),
        PYTHONUNBUFFERED="1",
    )
    if done.code == PORT_TAKEN:
        raise Stopped(
            english(
                "Another program answers at {url}, where the project is to be tried. Stop it, then run `hive resume`.",
                url=launch.url,
            )
        )
    page = page_seen(checkout, launch.url, done.output)
    if not (done.ok or page):
        summary = english("`{command}` did not serve {url}", command=launch.command, url=launch.url)
        return Launched(_failure(checkout, summary, done.output))
    page, failure = page or Page(), None
    if page.faults:
        summary = english("The page {url} does not work", url=launch.url)
        failure = _failure(checkout, summary, "\n".join(page.faults))
    screenshots = {launch.url: page.screenshot} if page.screenshot else {}
    return Launched(
        failure, list(map(partial(_masked, checkout), page.unguarded)), screenshots, answered=True
    )


def crash_failure(checkout: Checkout, command: str, output: str) -> Failure:
    return _failure(checkout, english("`{command}` failed", command=command), output)


def _failure(checkout: Checkout, summary: str, output: str) -> Failure:
    return Failure("launch", summary, clip(checkout.tidy(output), 3000))


def _masked(checkout: Checkout, note: str) -> str:
    """An untouched message can still be translated."""
    return note if (masked := checkout.masked(note)) == note else masked


def readme_command(readme: str) -> Launch | None:
    """The first command in a README that runs the program, rather than installing or testing it."""
    readme = re.sub(r" *\\\n\s*", " ", readme.replace("\r\n", "\n"))
    for language, block in re.findall(r"^ *```(\w*).*\n((?s:.*?))^ *```", readme, re.MULTILINE):
        lines = [line.strip() for line in block.splitlines()]
        commands = [line[2:] for line in lines if line.startswith("$ ")]
        if not commands and language.lower() in ("sh", "bash", "shell", "zsh", "console"):
            commands = [line for line in lines if line and not line.startswith("#")]
        for command in commands:
            bare = re.sub(r"""'[^']*'|"[^"]*"|\s#.*""", "", command)
            if not (_NOT_A_RUN.match(f"{bare} ") or _PLACEHOLDER.search(bare)):
                return Launch(command, "" if _PAGE.search(bare) else page_in(readme))
    return None


def page_in(text: str) -> str:
    pages = (
        found[0]
        for line in text.splitlines()
        if not _NOT_A_GET.search(line)
        for found in _PAGE.finditer(line)
    )
    return next(pages, "").rstrip(".")
