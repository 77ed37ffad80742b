"""What a command may do, and the part of running it that every backend shares."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hive.i18n import tr
from hive.workspace.processes import Finished, supervise

Job = dict[str, Any]


@dataclass(frozen=True)
class Policy:
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    network: bool = False
    seconds: float = 120
    memory_mb: int = 4096
    output_bytes: int = 1_000_000  # for each of stdout and stderr


class Sandbox:
    """Applies the limits and cleans up. Each subclass adds an operating system's confinement."""

    name = "none"
    confined = False

    @property
    def caveats(self) -> tuple[str, ...]:
        """What this backend cannot enforce on this machine."""
        return (tr("There is no sandbox: commands can read and change your files and use the network."),)

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        policy: Policy,
        stdin: str | None = None,
    ) -> Finished:
        """Run a command to its end. A command that cannot start gives code 126 or 127, as in a shell."""
        words = [os.fspath(word) for word in argv]
        if problem := _unfit(words, cwd, env):
            return Finished(126, "", problem + "\n")
        folder = os.path.realpath(cwd)
        job = {"argv": words, "cwd": folder, "env": {**env, "PWD": folder}}
        finished = supervise(
            self._confine(job, policy),
            stdin=stdin,
            seconds=policy.seconds,
            memory_mb=policy.memory_mb,
            output_bytes=policy.output_bytes,
        )
        return self._unwrap(finished)

    def _confine(self, job: Job, policy: Policy) -> Job:
        return job

    def _unwrap(self, finished: Finished) -> Finished:
        return finished


def _unfit(argv: list[str], cwd: Path, env: Mapping[str, str]) -> str:
    if not argv or not argv[0]:
        return "The command is empty."
    if not cwd.is_dir():
        return f"The working folder {cwd} does not exist."
    if any(not name or "=" in name for name in env):
        return "An environment variable has an invalid name."
    try:
        if b"\0" in os.fsencode("".join([*argv, *env, *env.values()])):
            return "The command or its environment holds a NUL character."
    except UnicodeEncodeError:
        return "The command or its environment is not valid Unicode."
    return ""
