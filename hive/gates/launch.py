"""Really starting the program: a command is run; a server is started, asked for a page and stopped."""

import re
from pathlib import Path

from hive.storage.records import Failure, Launch
from hive.text import clip
from hive.workspace.environments import Site

_NOT_A_RUN = re.compile(
    r"\b(pip3?|pipx|venv|activate|pytest|unittest|install|clone|cd|export|test|ci|sync|build|link)\b|[<\[]\w|\.\.\."
)


def launch_failure(site: Site, launch: Launch) -> Failure | None:
    if launch.url:
        # The request has to come from inside the sandbox, which has a loopback of its own.
        visitor = Path(__file__).with_name("visitor.py").read_text(encoding="utf-8")
        seconds = str(min(30.0, site.policy.seconds / 2))
        done = site.run(
            '"$PYTHON" -I -c "$VISITOR" "$SERVER" "$URL" "$WAIT"',
            VISITOR=visitor,
            SERVER=launch.command,
            URL=launch.url,
            WAIT=seconds,
        )
    else:
        done = site.run(launch.command)
    if done.ok:
        return None
    outcome = "did not end" if done.timed_out else f"did not serve {launch.url}" if launch.url else "failed"
    return Failure("launch", f"`{launch.command}` {outcome}", clip(site.tidy(done.output), 3000))


def readme_command(readme: str) -> Launch | None:
    """The first command in a README that runs the program, rather than installing or testing it."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", readme, re.MULTILINE | re.DOTALL):
        lines = [line.strip() for line in block.splitlines()]
        commands = [line[2:] for line in lines if line.startswith("$ ")]
        if not commands and language in ("sh", "bash", "shell", "zsh"):
            commands = [line for line in lines if line and not line.startswith("#")]
        for command in commands:
            if not _NOT_A_RUN.search(command):
                url = re.search(r"http://(?:127\.0\.0\.1|localhost):\d+[\w/.-]*", readme)
                return Launch(command, url[0].rstrip(".") if url else "")
    return None
