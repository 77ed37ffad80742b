"""What the user can do about this machine, in commands that can be pasted."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from hive.i18n import tr

_INSTALLERS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "brew": "brew install",
}
# Packages go by Debian's names.
_OTHER_NAMES = {
    ("dnf", "postgresql"): "postgresql-server",
    ("dnf", "redis-server"): "redis",
    ("pacman", "redis-server"): "valkey",
    ("brew", "redis-server"): "redis",
}
_SWITCHES = {"kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000}
_CONTAINER_MARKS = (".dockerenv", "run/.containerenv", "run/secrets/kubernetes.io")
# Docker's system call filter refuses the namespaces, its AppArmor profile the mounts, and its masks a new /proc.
_DOCKER_OPTIONS = " ".join(
    f"--security-opt {each}=unconfined" for each in ("seccomp", "apparmor", "systempaths")
)
_PROFILE = "/etc/apparmor.d/bwrap"


@dataclass(frozen=True)
class Remedy:
    advice: str
    command: str

    @property
    def text(self) -> str:
        return f"{self.advice}\n  {self.command}"


def install_command(package: str) -> str:
    usual = "brew" if sys.platform == "darwin" else "apt-get"
    installer = next((program for program in _INSTALLERS if shutil.which(program)), usual)
    return f"{_INSTALLERS[installer]} {_OTHER_NAMES.get((installer, package), package)}"


def namespace_remedy(root: Path = Path("/")) -> Remedy:
    """How to get user namespaces on the Linux machine whose files are under `root`."""
    apparmor = _kernel_setting(root, "kernel.apparmor_restrict_unprivileged_userns") == "1"
    switches = [
        f"sudo sysctl -w {name}={value}"
        for name, value in _SWITCHES.items()
        if _kernel_setting(root, name) == "0"
    ]
    if any(os.path.exists(root / mark) for mark in _CONTAINER_MARKS):  # noqa: PTH110 - never raises
        # A profile on the host cannot name a program inside a container.
        switches += ["sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"] if apparmor else []
        advice = tr(
            "On the host, start this container with these options, which loosen Docker's own confinement:"
        )
        return Remedy(advice, " && ".join([*switches, f"docker run {_DOCKER_OPTIONS} …"]))
    program = shutil.which("bwrap")
    commands = [*([] if program else [install_command("bubblewrap")]), *switches]
    if apparmor:
        path = os.path.realpath(program) if program else "/usr/bin/bwrap"
        profile = ["abi <abi/4.0>,", f'profile bwrap "{path}" flags=(unconfined) {{', "  userns,", "}"]
        commands.append(f"printf '%s\\n' {shlex.join(profile)} | sudo tee {_PROFILE}")
        commands.append(f"sudo apparmor_parser -r {_PROFILE}")
        advice = tr("AppArmor keeps user namespaces from programs that have no profile. Give bubblewrap one:")
        return Remedy(advice, " && ".join(commands))
    if commands:
        return Remedy(tr("To allow user namespaces, run:"), " && ".join(commands))
    probe = "bwrap --unshare-all --ro-bind / / --proc /proc true"
    return Remedy(tr("To see what refuses user namespaces, run:"), probe)


def _kernel_setting(root: Path, name: str) -> str:
    try:
        return (root / "proc/sys" / name.replace(".", "/")).read_text().strip()
    except OSError:
        return ""
