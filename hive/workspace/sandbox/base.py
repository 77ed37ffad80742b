"""What a command may do, and the part of running it that every backend shares."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hive.i18n import tr
from hive.workspace.processes import Finished, supervise
from hive.workspace.sandbox.openings import hosts_file, openings_for, with_proxy, without_proxies

Invocation = dict[str, Any]

_STAND_IN_ID = 1000


@dataclass(frozen=True)
class Policy:
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    network: bool = False
    seconds: float = 120
    memory_mb: int = 4096
    output_bytes: int = 1_000_000  # for each of stdout and stderr
    silence_seconds: float | None = None  # without output for this long, a command may be hanging
    hosts: tuple[str, ...] = ()  # each "host:port" is within reach of a command without the network
    proxied: bool = False  # the web through a relay, and nothing of this machine's; overrides network and tcp
    unprivileged: bool = False  # the command sees itself as an ordinary user with a passwd entry
    tcp: bool = False  # all TCP, where a command can have no loopback of its own


class Sandbox:
    """Applies the limits and cleans up. Each subclass adds an operating system's confinement."""

    name = "none"
    confined = False
    namespaces = False  # whether it enforces Policy.hosts, proxied and unprivileged

    @property
    def caveats(self) -> tuple[str, ...]:
        """What this backend cannot enforce on this machine."""
        return (tr("There is no sandbox: commands can read and change your files and use the network."),)

    def loopback_obstacle(self, allow_tcp: bool = False) -> str:
        """Why a command cannot reach a server of its own on 127.0.0.1, with the remedy. Empty if it can."""
        return ""

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        policy: Policy,
        stdin: str | None = None,
        watch: Callable[[str], None] | None = None,
    ) -> Finished:
        """Run a command to its end. A command that cannot start gives code 126 or 127, as in a shell.

        `watch` is given the last line of output about once a second.
        """
        words = [os.fspath(word) for word in argv]
        if problem := _unfit(words, cwd, env):
            return Finished(126, "", problem + "\n")
        folder = os.path.realpath(cwd)
        if policy.proxied:
            policy, env = replace(policy, network=False, tcp=False), without_proxies(env)
        invocation: Invocation = {"argv": words, "cwd": folder, "env": {**env, "PWD": folder}, "files": {}}
        with ExitStack() as cleanup:
            if self.namespaces and not policy.network:
                _open_network(invocation, policy, cleanup)
            if self.namespaces and policy.unprivileged:
                _stand_in_user(invocation)
            finished = supervise(
                self._confine(invocation, policy),
                stdin=stdin,
                seconds=policy.seconds,
                memory_mb=policy.memory_mb,
                output_bytes=policy.output_bytes,
                silence_seconds=policy.silence_seconds,
                watch=watch,
                descriptors=[invocation["relay"]] if "relay" in invocation else [],
            )
        return self._unwrap(finished)

    def _confine(self, invocation: Invocation, policy: Policy) -> Invocation:
        return invocation

    def _unwrap(self, finished: Finished) -> Finished:
        return finished


def _open_network(invocation: Invocation, policy: Policy, cleanup: ExitStack) -> None:
    if not (openings := openings_for(policy.hosts, policy.proxied)):
        return
    from hive.workspace.sandbox.relay import relaying

    invocation["relay"] = cleanup.enter_context(relaying(openings))
    invocation["listen"] = [(each.address, each.port) for each in openings]
    invocation["files"][os.path.realpath("/etc/hosts")] = hosts_file(openings)
    if policy.proxied:
        invocation["env"] = with_proxy(invocation["env"], openings)


def _stand_in_user(invocation: Invocation) -> None:
    """Not only for root: a user from LDAP or `docker run --user` has no line in /etc/passwd.

    Only the number changes. Outside, the command's files still belong to whoever runs HIVE.
    """
    invocation["user"] = number = _STAND_IN_ID
    home = invocation["env"].get("HOME", "/")
    if ":" in home or "\n" in home:
        home = "/"
    entries = {"passwd": f"sandbox:x:{number}:{number}::{home}:/bin/sh", "group": f"sandbox:x:{number}:"}
    for name, entry in entries.items():
        if (path := Path("/etc", name).resolve()).exists():
            invocation["files"][str(path)] = os.fsencode(f"{entry}\n") + path.read_bytes()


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
