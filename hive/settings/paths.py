"""Where HIVE keeps things."""

import os
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def hermes_root() -> Path:
    return Path(os.environ.get("HERMES_HOME") or "~/.hermes").expanduser().absolute()


def hermes_home() -> Path:
    """The home that Hermes itself would use: its root, or the profile that `active_profile` names."""
    return _active_home(hermes_root())


@cache  # switching profile must not move the files of a build that is running
def _active_home(root: Path) -> Path:
    if root.parent.name == "profiles":
        return root
    try:
        name = (root / "active_profile").read_text(encoding="utf-8-sig").strip().lower()
    except (OSError, ValueError):
        return root
    profile = root / "profiles" / name
    is_name = name != "default" and name.replace("-", "").replace("_", "").isalnum()
    return profile if is_name and os.path.isdir(profile) else root  # noqa: PTH112 (never raises)


def hive_home() -> Path:
    return hermes_home() / "hive"


def settings_file() -> Path:
    return hive_home() / "hive.json"


def skill_dir() -> Path:
    """Where Hermes finds the skill that teaches it to use HIVE."""
    return hermes_home() / "skills" / "hive"


def workspaces_dir() -> Path:
    return hive_home() / "workspaces"


def projects_dir() -> Path:
    return hive_home() / "projects"


def cache_dir() -> Path:
    """Holds only what can be made again: `environments/<hash>/` and the installers' `downloads/`."""
    return Path(os.environ.get("HIVE_CACHE_DIR") or hive_home() / "cache").expanduser().absolute()


def bundled_dir() -> Path:
    """The shipped `agents/`, `profiles/`, `skills/` and `hive.json`: in the wheel, or in a checkout."""
    return _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def layers() -> tuple[Path, Path]:
    """The folders searched for a shipped file. The user's copy wins, file by file."""
    return hive_home(), bundled_dir()
