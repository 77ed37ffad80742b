"""Really starting the program: a command is run; a server is started, asked for a page and stopped."""

import re
from pathlib import Path

from hive.errors import Stopped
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


def launch_failure(checkout: Checkout, launch: Launch) -> Failure | None:
    if launch.url:
        if obstacle := checkout.sandbox.loopback_obstacle(checkout.policy.tcp):
            raise Stopped(obstacle)
        # The request has to come from inside the sandbox, which has a loopback of its own.
        visitor = Path(__file__).with_name("visitor.py").read_text(encoding="utf-8")
        seconds = str(min(30.0, checkout.policy.seconds / 2))
        done = checkout.serve(
            '"$PYTHON" -I -c "$VISITOR" "$SERVER" "$URL" "$WAIT"',
            VISITOR=visitor,
            SERVER=launch.command,
            URL=launch.url,
            WAIT=seconds,
            PYTHONUNBUFFERED="1",
        )
        if done.code == PORT_TAKEN:
            raise Stopped(
                english(
                    "Another program answers at {url}, where the project is to be tried. Stop it, then run `hive resume`.",
                    url=launch.url,
                )
            )
    else:
        done = checkout.serve(launch.command)
    if done.ok:
        return None
    if done.timed_out:
        summary = english("`{command}` did not end", command=launch.command)
    elif launch.url:
        summary = english("`{command}` did not serve {url}", command=launch.command, url=launch.url)
    else:
        summary = english("`{command}` failed", command=launch.command)
    return Failure("launch", summary, clip(checkout.tidy(done.output), 3000))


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
                return Launch(command, "" if _PAGE.search(bare) else _page_in(readme))
    return None


def _page_in(readme: str) -> str:
    pages = (
        found[0]
        for line in readme.splitlines()
        if not _NOT_A_GET.search(line)
        for found in _PAGE.finditer(line)
    )
    return next(pages, "").rstrip(".")
