"""Puts HIVE's skill where Hermes finds it, and keeps it current. Runs at every start, so it stays light."""

import json
import os
import sys
from pathlib import Path

from hive.settings.paths import bundled_dir, skill_dir

_RECORD = ".deployed.json"
# Hermes's terminal resets PATH and may drop HERMES_HOME. -P keeps the working folder off Python's path.
_LAUNCHER = """\
#!/bin/sh
# Written by `hive init`. Run that again after moving HIVE or changing your PATH.
here=$(CDPATH= cd -- "${{0%/*}}" && pwd) || exit
export HERMES_HOME="${{here%/skills/*}}"
export PATH={path}"$PATH"
exec {python} -P -m hive "$@"
"""


def skill_file() -> Path:
    return skill_dir() / "SKILL.md"


def launcher_file() -> Path:
    return skill_dir() / "scripts" / "hive"


def skill_is_edited() -> bool:
    return _digest(skill_file().read_bytes()) != _record().get("digest")


def skill_is_current() -> bool:
    """Whether the deployed skill came from this version. The user may have edited it since."""
    return _record().get("digest") == _digest(_shipped().read_bytes())


def deployed_python() -> Path:
    return Path(str(_record().get("python")))


def deploy_skill(search_path: str | None = None) -> Path | None:
    """Write the skill unless it is current. Returns where the user's edited copy was kept, if anywhere."""
    from shlex import quote

    from hive.storage.files import write_atomic, write_json

    text, target, kept = _shipped().read_bytes(), skill_file(), None
    if not (target.exists() and skill_is_current()):
        if target.exists() and skill_is_edited() and (edited := target.read_bytes()) != text:
            kept = target.with_name(f"SKILL.md.edited-{_digest(edited)[:8]}")
            write_atomic(kept, edited, point="skill")
        write_atomic(target, text, point="skill")

    folders = (os.environ.get("PATH", "") if search_path is None else search_path).split(os.pathsep)
    path = "".join(f"{folder}:" for folder in dict.fromkeys(folders) if folder.startswith("/"))
    launcher = _LAUNCHER.format(path=quote(path), python=quote(sys.executable))
    write_atomic(launcher_file(), os.fsencode(launcher), point="skill", mode=0o777)
    record = {"format": 1, "python": sys.executable, "path": path, "stamp": _stamp(), "digest": _digest(text)}
    write_json(skill_dir() / _RECORD, record, point="skill")
    return kept


def refresh_skill() -> Path | None:
    """After an upgrade, deploy again. A skill that was removed, or is another installation's, is left."""
    record = _record()
    if not record or not skill_file().exists():
        return None
    python = Path(str(record.get("python")))
    ours = python.parent == Path(sys.executable).parent
    if python.exists() and (not ours or record.get("stamp") == _stamp()):
        return None
    return deploy_skill(str(record.get("path", "")))


def _shipped() -> Path:
    return bundled_dir() / "skills" / "hive" / "SKILL.md"


def _stamp() -> str:
    status = _shipped().stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def _record() -> dict[str, object]:
    try:
        record = json.loads((skill_dir() / _RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def _digest(data: bytes) -> str:
    from hashlib import sha256

    return sha256(data).hexdigest()
