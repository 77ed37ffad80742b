"""Commands that add an extra to HIVE or upgrade it, from wherever and however it was installed.

None of them asks a package index for HIVE by name: that name may belong to a stranger there.
"""

import importlib
import json
import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Literal
from urllib.parse import unquote, urlsplit

from hive.errors import UsageError
from hive.i18n import tr

DISTRIBUTION = "hive-builder"
# The module that shows each extra to be present.
EXTRAS = {
    "bedrock": "boto3",
    "browser": "playwright",
    "vertex": "google.auth",
    "cluster": "distributed",
    "embedded": "mistralrs",
    "mcp": "mcp",
    "memory": "chromadb",
    "thorough": "mutmut",
    "web": "trafilatura",
}


@dataclass(frozen=True)
class Installation:
    tool: Literal["pip", "uv", "uv tool", "pipx"]
    source: str | None  # a path or a URL; None if the installer kept no record, or the path is gone
    editable: bool = False

    def install(self, extras: Iterable[str], *options: str) -> list[str]:
        names = ",".join(sorted(set(extras)))
        suffix = f"[{names}]" if names else ""
        source = self.source or "."
        if self.tool in ("pip", "pipx"):
            source = source.replace("+file:///", "+file://localhost/")  # older pips insist on a host
        wanted = f"{DISTRIBUTION}{suffix} @ {source}" if "://" in source else source + suffix
        program = {
            "pip": [sys.executable, "-m", "pip", "install"],
            "uv": ["uv", "pip", "install", "--python", sys.executable],
            "uv tool": ["uv", "tool", "install", "--force"],
            "pipx": ["pipx", "install", "--force"],
        }[self.tool]
        return [*program, *options, *(["--editable"] if self.editable else []), wanted]

    def extras_to_keep(self) -> list[str]:
        """uv tool and pipx make the environment anew, and would drop an extra that is not named again."""
        if self.tool in ("pip", "uv"):
            return []
        return [extra for extra, module in EXTRAS.items() if _is_present(module)]


def installation() -> Installation:
    from importlib import metadata

    try:
        distribution = metadata.distribution(DISTRIBUTION)
        installer = (distribution.read_text("INSTALLER") or "").strip()
        record = json.loads(distribution.read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        installer, record = "", {}

    source = record.get("url")
    if vcs := record.get("vcs_info"):
        revision = vcs.get("requested_revision")
        source = f"{vcs['vcs']}+{source}" + (f"@{revision}" if revision else "")
    elif source and source.startswith("file:"):
        path = Path(unquote(urlsplit(source).path), record.get("subdirectory", ""))
        source = str(path) if path.exists() else None
    if source and "://" in source and "subdirectory" in record:
        source += f"#subdirectory={record['subdirectory']}"

    editable = bool(record.get("dir_info", {}).get("editable"))
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return Installation("uv tool", source, editable)
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return Installation("pipx", source, editable)
    return Installation("uv" if installer == "uv" else "pip", source, editable)


def _is_present(module: str) -> bool:
    try:
        return bool(find_spec(module))
    except ModuleNotFoundError:  # its parent is missing too
        return False


def install_command(extra: str) -> str:
    found = installation()
    command = shlex.join(found.install([extra, *found.extras_to_keep()]))
    return command if found.source else f"{command}  # {tr('in a clone of HIVE')}"


def require_extra(extra: str, module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            tr(
                "This needs HIVE's {extra} extra ({why}). Install it with: {command}",
                extra=extra,
                why=error,
                command=install_command(extra),
            )
        ) from error


def upgrade_steps() -> list[list[str]]:
    """The commands that fetch the newest HIVE from where this one came, and install it."""
    found = installation()
    extras = found.extras_to_keep()
    if found.source is None:
        raise UsageError(
            tr(
                "The place HIVE was installed from is gone or unknown. In a fresh clone, run: {command}",
                command=shlex.join(found.install(extras)),
            )
        )
    steps = []
    if _has_upstream(Path(found.source)):
        steps.append(["git", "-C", found.source, "pull", "--ff-only"])
    if found.tool in ("uv", "uv tool"):
        return [*steps, found.install(extras, "--reinstall-package", DISTRIBUTION)]
    if found.tool == "pip" and not Path(found.source).is_dir():
        # pip keeps what it has when the version number is the same, though the commit is new.
        steps.append(found.install((), "--force-reinstall", "--no-deps"))
    return [*steps, found.install(extras)]


def _has_upstream(folder: Path) -> bool:
    import subprocess

    if not (folder / ".git").exists():
        return False
    try:
        asked = subprocess.run(["git", "-C", folder, "rev-parse", "@{upstream}"], capture_output=True)
    except OSError:
        return True  # the step will then say that git is missing, rather than install the same version
    return asked.returncode == 0


def upgrade_command() -> str:
    return " && ".join(map(shlex.join, upgrade_steps()))
