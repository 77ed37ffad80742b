"""Confinement by the kernel's Landlock, inside namespaces where the kernel allows them."""

from dataclasses import asdict

from hive.i18n import tr
from hive.settings.paths import settings_file
from hive.workspace.sandbox import confine
from hive.workspace.sandbox.base import Invocation, Policy, Sandbox
from hive.workspace.sandbox.remedies import namespace_remedy
from hive.workspace.sandbox.view import view_of


class Landlock(Sandbox):
    name = "landlock"
    confined = True

    def __init__(self, *, namespaces: bool, abi: int | None = None) -> None:
        self.namespaces = namespaces
        self.abi = abi or confine.landlock_abi()

    @property
    def caveats(self) -> tuple[str, ...]:
        found = []
        if self.abi < 2:
            found.append(tr("On this kernel, commands cannot move a file from one folder to another."))
        if self.namespaces:
            return tuple(found)
        found.append(
            tr(
                "User namespaces are not allowed here, so commands share /dev/shm, see the names of other "
                "files and processes, and can change the permissions and times of your files."
            )
        )
        if self.abi < confine.TCP_ABI:
            found.append(tr("On this kernel, commands can use the network."))
        else:
            found.append(
                tr("Without sandbox.allow_tcp, a test cannot reach a server of its own, or sandbox.hosts.")
            )
            if self.abi < confine.UDP_ABI:
                found.append(tr("On this kernel, commands can send UDP."))
        if self.abi < confine.UNIX_ABI:
            found.append(tr("On this kernel, commands can reach your Unix sockets, such as Docker's."))
        if self.abi < confine.SCOPE_ABI:
            found.append(tr("On this kernel, commands can signal your other processes."))
        if self.abi < confine.TRUNCATE_ABI:
            found.append(tr("On this kernel, commands can empty files that they cannot otherwise write."))
        return tuple(found)

    def loopback_obstacle(self, allow_tcp: bool = False) -> str:
        if self.namespaces or allow_tcp or self.abi < confine.TCP_ABI:
            return ""
        return tr(
            "This machine refuses user namespaces, so a test cannot reach a server of its own on 127.0.0.1. "
            "{remedy}\nOr set sandbox.allow_tcp to true in {path}: your files stay out of reach, but commands "
            "can then connect to any host, and to this machine's own services.",
            remedy=namespace_remedy().text,
            path=settings_file(),
        )

    def _confine(self, invocation: Invocation, policy: Policy) -> Invocation:
        rules = {"network": policy.network, "tcp": policy.tcp, "namespaces": self.namespaces, "abi": self.abi}
        return {**invocation, "landlock": asdict(view_of(policy)) | rules}
