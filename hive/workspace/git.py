"""Running git, untouched by the user's hooks, aliases and settings."""

import errno
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from hive.errors import Stopped
from hive.i18n import tr

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=loose-object,pack,reference",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "commit.gpgSign=false",
    "tag.gpgSign=false",
)
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "HIVE"), ("EMAIL", "hive@localhost"))
}
_LEAST_FREE_BYTES = 65_536


class GitError(Stopped):
    pass


def git_bytes(
    folder: Path,
    *arguments: str | Path,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    as_user: bool = False,
) -> bytes:
    """`as_user` keeps the user's configuration, which their own repositories may need."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if not as_user:
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
    options = [part for setting in _SETTINGS for part in ("-c", setting)]
    try:
        child = subprocess.Popen(
            ["git", "-C", folder, *options, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**environment, **_IDENTITY, **(env or {})},
            start_new_session=True,  # Ctrl-C must not cut git off halfway through a write
        )
    except FileNotFoundError as error:
        raise Stopped(tr("git is not on PATH. Install git, then try again.")) from error
    # Not subprocess.run, which kills its child on Ctrl-C, and would leave a lock in the user's repository.
    output, complaint = child.communicate(stdin)
    if child.returncode:
        message = complaint.decode(errors="replace").strip()
        if _ran_out_of_space(folder, message):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        raise GitError(
            tr("git {verb} failed in {folder}: {message}", verb=arguments[0], folder=folder, message=message)
        )
    return output


def _ran_out_of_space(folder: Path, message: str) -> bool:
    """Git words that in several ways, and sometimes says only that it could not write."""
    if any(words in message for words in ("No space left", "Out of diskspace", "Disk quota exceeded")):
        return True
    return "unable to" in message and folder.is_dir() and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES


def git(
    folder: Path,
    *arguments: str | Path,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    as_user: bool = False,
) -> str:
    return (
        git_bytes(folder, *arguments, stdin=stdin, env=env, as_user=as_user).decode(errors="replace").strip()
    )
