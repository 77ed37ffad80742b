"""The log of the user's repository."""

from pathlib import Path

from hive.repo.paths import shown
from hive.text import one_line
from hive.tools.base import ToolError
from hive.workspace.git import GitError, git

MOST_COMMITS = 200
_MOST_COUNTED = 1000
# A partial clone would otherwise fetch what it lacks, by whatever program its configuration names.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


def log(repository: Path, start: str, path: str, count: int) -> list[str]:
    """By rev-list, which unlike git log reads no setting that starts a program."""
    options = (f"--max-count={_MOST_COUNTED}", "--format=%h %as %s", "--encoding=UTF-8", "--end-of-options")
    try:
        paths = [path] if path else []
        listed = git(repository, "rev-list", *options, start, "--", *paths, env=_OFFLINE, as_user=True)
    except (GitError, UnicodeEncodeError):
        raise ToolError("The repository's history cannot be read. Go on without it.") from None
    commits = [line for line in listed.split("\n") if line and not line.startswith("commit ")]
    lines = [one_line(line, 160) for line in commits[:count]]
    if left := len(commits) - len(lines):
        more = f"{left} or more" if len(commits) == _MOST_COUNTED else left
        remedy = f"Raise count, up to {MOST_COMMITS}" if count < MOST_COMMITS else "Narrow the path"
        lines.append(f"[{more} older commits{f' changed {shown(path)}' if path else ''}. {remedy}.]")
    return lines
