"""A checkout in which a recipe's commands run, always in the sandbox."""

import errno
import os
import re
import sys
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from hive import limits, progress
from hive.errors import Stopped
from hive.i18n import tr
from hive.recipes.cases import without_addresses
from hive.recipes.recipe import Part, Service
from hive.recipes.registries import is_outage
from hive.recipes.services import with_services
from hive.text import clip, one_line, printable
from hive.workspace.processes import Finished
from hive.workspace.sandbox import Policy, Sandbox
from hive.workspace.worktrees import WorkTree

PYTHON = str(Path(getattr(sys, "_base_executable", sys.executable)).resolve())
HELPERS = Path(__file__).with_name("helpers").resolve()
# Masking these would garble every message, and hide no secret.
_TOO_PLAIN = re.compile(r"(?is).{,3}|true|false|none|\d{,5}")
# Without a network of its own, a service listens on this machine's ports, so runs take turns.
_HOSTS_PORTS = threading.Lock()


class InstallError(Exception):
    """The project, as it stands, cannot be installed. The message is the installer's."""


@dataclass(frozen=True)
class Checkout:
    worktree: WorkTree
    scratch: Path
    env: dict[str, str]
    policy: Policy
    sandbox: Sandbox
    patience: float  # the silence after which a test or a check counts as hung
    limit: float  # and the time after which it is ended, however lively
    part_envs: Mapping[str, dict[str, str]] = field(default_factory=dict)  # by the part's label
    passed: Mapping[str, str] = field(default_factory=dict)  # the user's --env
    services: tuple[Service, ...] = ()
    cwd: str = ""
    step: str = ""  # what its commands are called while they run
    from_source: bool = True  # rather than from the project installed as a package

    @property
    def folder(self) -> Path:
        return self.worktree.folder

    @property
    def installed(self) -> Path:
        return Path(self.env["INSTALLED"])

    @property
    def env_without_values(self) -> dict[str, str]:
        """For a command whose output or whose network HIVE cannot keep the user's values out of."""
        return {name: value for name, value in self.env.items() if name not in self.passed}

    def at(self, part: Part) -> "Checkout":
        """The same files, with one part's folder, variables and services."""
        return replace(self, env=self.part_envs[part.label], services=part.services, cwd=part.folder)

    def with_variables(self, **variables: str) -> "Checkout":
        envs = {label: env | variables for label, env in self.part_envs.items()}
        return replace(self, env=self.env | variables, part_envs=envs)

    def with_programs(self, folders: list[Path], readable: tuple[Path, ...]) -> "Checkout":
        def extended(env: dict[str, str]) -> dict[str, str]:
            return env | {"PATH": os.pathsep.join([*map(str, folders), env["PATH"]])}

        policy = replace(self.policy, readable=(*self.policy.readable, *readable))
        envs = {label: extended(env) for label, env in self.part_envs.items()}
        return replace(self, env=extended(self.env), part_envs=envs, policy=policy)

    def patient(self, step: str = "") -> "Checkout":
        """For the project's own commands, which may take long so long as they show life."""
        return replace(
            self, step=step, policy=replace(self.policy, seconds=self.limit, silence_seconds=self.patience)
        )

    def offline(self) -> "Checkout":
        """Without the hosts that the user opened, for code that is broken or attacked on purpose."""
        return replace(self, policy=replace(self.policy, hosts=()))

    def run(self, command: str, *arguments: str, **variables: str) -> Finished:
        return self._run(["/bin/sh", "-c", command, "sh", *arguments], command, self.policy, variables)

    def serve(self, command: str, *arguments: str, **variables: str) -> Finished:
        """Run a command while the recipe's services do. They start empty."""
        if not self.services:
            return self.run(command, *arguments, **variables)
        argv = with_services(self.services, ["/bin/sh", "-c", command, "sh", *arguments], PYTHON)
        with nullcontext() if self.sandbox.namespaces else _HOSTS_PORTS:
            return self._run(argv, command, replace(self.policy, unprivileged=True), variables)

    def install(self, command: str, *arguments: str, **variables: str) -> None:
        """Run a command on a checkout that is online. What no model could mend stops the build."""
        done = self.run(command, *arguments, **variables)
        output = clip(self.tidy(done.output).strip(), 3000)
        if "No space left on device" in output and not done.ok:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if done.timed_out:
            raise Stopped(
                tr(
                    "Installing took over {seconds:g} s. Check the network or raise sandbox.install_seconds, "
                    "then run `hive resume`.\n{output}",
                    seconds=self.policy.seconds,
                    output=output,
                )
            )
        if not done.ok and is_outage(done.output):
            raise Stopped(
                tr(
                    "The package registry did not answer. Check the network and its settings, "
                    "then run `hive resume`.\n{output}",
                    output=output,
                )
            )
        if not done.ok:
            raise InstallError(output or f"exit status {done.code}")

    def holds(self, path: Path) -> bool:
        """Whether this is a file of a readable size in the checkout, and no link to one of the user's."""
        is_own = any(path.resolve().is_relative_to(root) for root in (self.scratch, self.folder))
        return is_own and path.is_file() and path.stat().st_size <= 10 * limits.FILE_BYTES

    def tidy(self, output: str) -> str:
        """Output without this run's paths and addresses, so that equal failures read the same."""
        return self.masked(self.without_paths(output))

    def without_paths(self, text: str) -> str:
        for path, name in ((f"{self.folder}/", ""), (self.folder, "."), (self.scratch, "$TMPDIR")):
            text = text.replace(str(path), name)
        for env in self.part_envs.values():
            text = text.replace(env["INSTALLED"], "$ENV")
        return without_addresses(text.replace(str(self.worktree.root), ".."))

    def masked(self, text: str) -> str:
        """Each value that the user passed gives way to its variable's name."""
        text = printable(text) if "\x1b" in text else text
        for name, value in sorted(self.passed.items(), key=lambda item: -len(item[1])):
            password = re.search(r"://[^/@:\s]*:([^/@\s]+)@", value)
            for secret in (value, *(password.groups() if password else ())):
                text = text if _TOO_PLAIN.fullmatch(secret) else text.replace(secret, f"${name}")
        return text

    def _run(self, argv: list[str], command: str, policy: Policy, variables: Mapping[str, str]) -> Finished:
        def watch(line: str) -> None:
            summary = f"{one_line(self.step or command, 50)}: {one_line(self.tidy(line), 90)}".rstrip(": ")
            progress.publish(progress.Progress("output", summary))

        env = {**self.env, **variables}
        return self.sandbox.run(argv, cwd=self.folder / self.cwd, env=env, policy=policy, watch=watch)
