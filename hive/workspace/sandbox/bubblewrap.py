"""Confinement by bubblewrap: new namespaces, with only the listed paths mounted."""

import os
import subprocess
from dataclasses import replace

from hive.i18n import tr
from hive.workspace.processes import Finished, cannot_start
from hive.workspace.sandbox.base import Invocation, Policy, Sandbox
from hive.workspace.sandbox.view import view_of

# bwrap exits 1 for its own failures and for a missing program, as a failing test does. This shell tells
# the three apart: it marks that the sandbox stands, and exits 127 when it finds no program.
_MARK = "\x06"
_ENTRY = f'printf {_MARK} >&2; exec "$@"'


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    confined = True
    namespaces = True

    def __init__(self, program: str) -> None:
        self._program = program
        self._usage = subprocess.run([program, "--help"], capture_output=True, text=True, env={}).stdout

    @property
    def caveats(self) -> tuple[str, ...]:
        if os.geteuid() != 0:
            return ()
        return (tr("As root, a command can change the permissions of devices such as /dev/null."),)

    def _confine(self, invocation: Invocation, policy: Policy) -> Invocation:
        view = view_of(policy)
        size = ["--size", str(policy.memory_mb << 20)] if "--size" in self._usage else []
        options = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        options += ["--share-net"] if policy.network else []
        if "user" in invocation:
            options += ["--unshare-user", "--uid", str(invocation["user"]), "--gid", str(invocation["user"])]
        options += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
        options += [*size, "--tmpfs", "/dev/shm", *size, "--tmpfs", "/tmp"]
        for path, target in view.links.items():
            options += ["--symlink", target, path]
        for path in sorted(view.readable + view.writable):
            options += ["--bind" if path in view.writable else "--ro-bind", path, path]
        options += ["--dir", invocation["cwd"], "--chdir", invocation["cwd"]]
        options += ["--remount-ro", "/dev", "--remount-ro", "/"]
        # bwrap starts unconfined, so variables such as LD_PRELOAD must not apply to it.
        for name, value in invocation["env"].items():
            options += ["--setenv", name, value]
        argv = [self._program, "--", "/bin/sh", "-c", _ENTRY, "sh", *invocation["argv"]]
        encoded = os.fsencode("\0".join(options) + "\0")
        return {**invocation, "argv": argv, "cwd": "/", "env": {}, "bubblewrap": encoded}

    def _unwrap(self, finished: Finished) -> Finished:
        if finished.code == 1 and finished.stderr.startswith("bwrap:"):
            raise cannot_start(finished.stderr.strip())
        return replace(finished, stderr=finished.stderr.replace(_MARK, "", 1))
