"""Running git, untouched by the user's hooks, aliases and settings."""

import errno
import os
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
        done = subprocess.run(
            ["git", "-C", folder, *options, *arguments],
            input=stdin,
            capture_output=True,
            env={**environment, **_IDENTITY, **(env or {})},
            start_new_session=True,  # Ctrl-C must not cut git off halfway through a write
        )
    except FileNotFoundError as error:
        raise Stopped(tr("git is not on PATH. Install git, then try again.")) from error
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip()
        if os.strerror(errno.ENOSPC) in message:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        raise GitError(
            tr("git {verb} failed in {folder}: {message}", verb=arguments[0], folder=folder, message=message)
        )
    return done.stdout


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
