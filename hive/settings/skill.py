"""Puts HIVE's skill where Hermes finds it, and keeps it current. Runs at every start, so it stays light."""

import json
import sys
from pathlib import Path

from hive.settings.paths import bundled_dir, skill_dir

_RECORD = ".deployed.json"
_PLACEHOLDER = "{{hive}}"


def skill_file() -> Path:
    return skill_dir() / "SKILL.md"


def skill_text() -> str:
    """The shipped skill, calling this installation by its full path: Hermes's terminal resets PATH."""
    import shlex

    script = Path(sys.executable).with_name("hive")
    # -P keeps a folder named hive in the working directory, as in Hermes's home, from shadowing the package.
    launcher = [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "hive"]
    return _shipped().read_text(encoding="utf-8").replace(_PLACEHOLDER, shlex.join(launcher))


def skill_is_edited() -> bool:
    return _digest(skill_file().read_bytes()) != _record().get("digest")


def skill_is_current() -> bool:
    """Whether the deployed skill came from this version. The user may have edited it since."""
    return _record().get("digest") == _digest(skill_text().encode())


def deploy_skill() -> Path | None:
    """Write the skill unless it is current. Returns where the user's edited copy was kept, if anywhere."""
    from hive.storage.files import write_atomic, write_json

    text, target, kept = skill_text().encode(), skill_file(), None
    if not (target.exists() and skill_is_current()):
        if target.exists() and skill_is_edited() and (edited := target.read_bytes()) != text:
            kept = target.with_name(f"SKILL.md.edited-{_digest(edited)[:8]}")
            write_atomic(kept, edited, point="skill")
        write_atomic(target, text, point="skill")
    record = {"format": 1, "python": sys.executable, "stamp": _stamp(), "digest": _digest(text)}
    write_json(skill_dir() / _RECORD, record, point="skill")
    return kept


def refresh_skill() -> Path | None:
    """After an upgrade, deploy again. A skill that was removed, or is another installation's, is left."""
    record = _record()
    python = str(record.get("python"))
    if not record or not skill_file().exists():
        return None
    if python == sys.executable:
        return None if record.get("stamp") == _stamp() else deploy_skill()
    alive = Path(python).exists() and Path(python).parent != Path(sys.executable).parent
    return None if alive else deploy_skill()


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
