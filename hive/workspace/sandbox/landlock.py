"""Confinement by the kernel's Landlock, inside namespaces where the kernel allows them."""

from dataclasses import asdict

from hive.i18n import tr
from hive.workspace.sandbox import confine
from hive.workspace.sandbox.base import Job, Policy, Sandbox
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
            found.append(tr("All TCP is refused, so a test cannot reach a server of its own on 127.0.0.1."))
            if self.abi < confine.UDP_ABI:
                found.append(tr("On this kernel, commands can send UDP."))
        if self.abi < confine.UNIX_ABI:
            found.append(tr("On this kernel, commands can reach your Unix sockets, such as Docker's."))
        if self.abi < confine.SCOPE_ABI:
            found.append(tr("On this kernel, commands can signal your other processes."))
        if self.abi < confine.TRUNCATE_ABI:
            found.append(tr("On this kernel, commands can empty files that they cannot otherwise write."))
        return tuple(found)

    def _confine(self, job: Job, policy: Policy) -> Job:
        rules = {"cwd": job["cwd"], "network": policy.network, "namespaces": self.namespaces, "abi": self.abi}
        return {**job, "landlock": asdict(view_of(policy)) | rules}
