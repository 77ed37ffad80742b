"""The folders of an agent. Its id may come from a model, so it never becomes a path as it is."""

import hashlib
import re
from pathlib import Path


def memory_folder(hive_dir: Path | str, agent_id: str) -> Path:
    return Path(hive_dir).expanduser().absolute() / "memory" / _folder_name(agent_id)


def workspace_of(hive_dir: Path, agent_id: str) -> Path:
    return hive_dir / "daemon" / "agents" / _folder_name(agent_id)


def _folder_name(agent_id: str) -> str:
    """The id itself, if that is a plain name on every file system. Any other is made safe and unique."""
    if re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,63}", agent_id):
        return agent_id
    digest = hashlib.sha256(agent_id.encode(errors="surrogatepass")).hexdigest()[:16]
    return f"{re.sub(r'[^a-z0-9]+', '_', agent_id[:40].lower())}.{digest}"
