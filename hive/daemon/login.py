"""Starting the daemon at login: a systemd user unit on Linux, a launchd agent on macOS."""

import os
import plistlib
import sys
from pathlib import Path

from hive.daemon.control import foreground_command
from hive.daemon.presence import daemon_dir, log_path
from hive.errors import HiveError, UsageError
from hive.i18n import tr
from hive.settings.paths import hermes_home, hive_home
from hive.storage.files import write_atomic

LABEL = "hive.daemon"


def service_file(platform: str = sys.platform) -> Path:
    if platform == "darwin":
        return Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return config_home / "systemd/user/hive.service"


def enable(platform: str = sys.platform) -> Path:
    """Write the service's file, which holds no key. It takes effect at the next login."""
    path = service_file(platform)
    # A service inherits next to nothing, and builds need the user's toolchains.
    environment = {"HERMES_HOME": str(hermes_home()), "PATH": os.environ.get("PATH", os.defpath)}
    try:
        daemon_dir(hive_home()).mkdir(parents=True, exist_ok=True)
        content = _launchd_agent(environment) if platform == "darwin" else _systemd_unit(environment)
        write_atomic(path, content)
        if platform != "darwin":
            link = _wanted_link(path)
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(path)
    except OSError as error:
        raise HiveError(tr("Cannot write {path}: {reason}", path=path, reason=error.strerror)) from error
    return path


def disable() -> None:
    path = service_file()
    _wanted_link(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def _wanted_link(unit: Path) -> Path:
    """The link that `systemctl --user enable` makes. Making it here needs no login session."""
    return unit.parent / "default.target.wants" / unit.name


def _launchd_agent(environment: dict[str, str]) -> bytes:
    return plistlib.dumps(
        {
            "Label": LABEL,
            "ProgramArguments": foreground_command(),
            "EnvironmentVariables": environment,
            "WorkingDirectory": str(daemon_dir(hive_home())),
            "StandardErrorPath": str(log_path(hive_home())),
            "RunAtLoad": True,
            "KeepAlive": {"Crashed": True},
        }
    )


def _systemd_unit(environment: dict[str, str]) -> str:
    return f"""\
[Unit]
Description=HIVE daemon

[Service]
ExecStart={" ".join(map(_quoted, foreground_command()))}
Environment={" ".join(_quoted(f"{name}={value}") for name, value in environment.items())}
WorkingDirectory=/
Restart=on-failure
RestartSec=10
RestartPreventExitStatus={UsageError.exit_status}
KillMode=mixed

[Install]
WantedBy=default.target
"""


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"}
    return '"' + "".join(escapes.get(character, character) for character in word) + '"'
