"""Where a toolkit works, and how its processes are confined."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from pathlib import Path

from hive.errors import UsageError
from hive.i18n import tr
from hive.text import clip, printable
from hive.workspace.processes import Finished, KillSwitch
from hive.workspace.sandbox import Policy, Sandbox, toolchain_paths

OUTPUT_CHARS = 10_000
_USUAL = ("git", "node", "python3")


def workspace_folder(workspace: str | Path | None) -> Path:
    """The named folder, made if need be, or the current one."""
    folder = Path(workspace or ".").expanduser().resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            tr("{path} cannot be a workspace: {reason}. Name a folder.", path=folder, reason=error.strerror)
        ) from None
    return folder


def shown(output: str) -> str:
    return clip(printable(output).rstrip(), OUTPUT_CHARS)


@dataclass(frozen=True)
class Workbench:
    folder: Path
    sandbox: Sandbox
    policy: Policy | None  # None: the folder and the usual toolchains, without the network
    env: Mapping[str, str]

    def run(self, argv: Sequence[str], seconds: float, stdin: str | None = None) -> Finished:
        policy = self.policy or Policy(writable=(self.folder,), readable=toolchain_paths(argv[0], *_USUAL))
        return self.sandbox.run(
            argv, cwd=self.folder, env=self.env, policy=replace(policy, seconds=seconds), stdin=stdin
        )

    async def run_async(self, argv: Sequence[str], seconds: float) -> Finished:
        """If this is cancelled, the command is dead by the time it returns."""
        switch = KillSwitch()
        with switch.armed():
            context = copy_context()
        # A thread of its own, since a few long commands would fill the loop's shared pool.
        with ThreadPoolExecutor(1) as thread:
            try:
                return await asyncio.wrap_future(thread.submit(context.run, self.run, argv, seconds))
            finally:
                switch.pull()
