"""Runs commands that nobody has vouched for, under the operating system's confinement."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from hive.errors import Interrupted, Stopped
from hive.workspace.sandbox.base import Policy, Sandbox
from hive.workspace.sandbox.toolchains import toolchain_paths

__all__ = ["UNCONFINED", "Policy", "Sandbox", "find_sandbox", "toolchain_paths"]

UNCONFINED = Sandbox()


@cache
def find_sandbox(backend: str = "auto") -> Sandbox | None:
    """The first backend, or the named one, that is seen to confine a command on this machine."""
    if backend == UNCONFINED.name:
        return UNCONFINED
    return next((each for each in _candidates() if backend in ("auto", each.name) and _works(each)), None)


def _candidates() -> Iterator[Sandbox]:
    if sys.platform == "linux":
        from hive.workspace.sandbox.bubblewrap import Bubblewrap
        from hive.workspace.sandbox.landlock import Landlock

        if program := shutil.which("bwrap"):
            yield Bubblewrap(str(Path(program).resolve()))
        yield Landlock(namespaces=True)
        yield Landlock(namespaces=False)
    elif sys.platform == "darwin":
        from hive.workspace.sandbox.seatbelt import Seatbelt

        yield Seatbelt()


def _works(sandbox: Sandbox) -> bool:
    """A command must be able to write inside its folder, and unable to read a file next to it."""
    with tempfile.TemporaryDirectory(prefix="hive-probe-") as name:
        tree = Path(name, "tree")
        tree.mkdir()
        Path(name, "private").write_text("private\n")
        script = "echo > written && ! (read line < ../private)"
        try:
            policy = Policy(writable=(tree,), seconds=30)
            finished = sandbox.run(["/bin/sh", "-c", script], cwd=tree, env={}, policy=policy)
        except Interrupted:
            raise
        except Stopped:
            return False
        return finished.ok and (tree / "written").exists()
