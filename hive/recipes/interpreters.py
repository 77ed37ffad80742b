"""Finding the Python that a project asks for among those on this machine."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from hive.recipes.checkouts import PYTHON


@cache
def installed_python(wanted: str) -> str:
    """HIVE's own if it will do, else the newest that does, else ""."""
    try:
        fits = SpecifierSet(wanted).contains
    except InvalidSpecifier:
        return ""
    if fits(".".join(map(str, sys.version_info[:3]))):
        return PYTHON
    return max(((version, path) for version, path in _installed() if fits(version)), default=(None, ""))[1]


def _installed() -> Iterator[tuple[Version, str]]:
    home = Path.home()
    managed = (
        Path(os.environ.get("PYENV_ROOT") or home / ".pyenv") / "versions",
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or home / ".local/share/uv/python"),
        home / ".local/share/mise/installs/python",
        home / ".asdf/installs/python",
    )
    # A version manager's shim answers for whichever version the user's own settings choose.
    on_path = [
        place for place in map(Path, os.get_exec_path()) if place.is_absolute() and place.name != "shims"
    ]
    for folder in (*(place for root in managed for place in root.glob("*/bin")), *on_path):
        for program in folder.glob("python3.*"):
            if (minor := re.fullmatch(r"python(3\.\d+)", program.name)) and os.access(program, os.X_OK):
                exact = re.search(rf"\b{re.escape(minor[1])}\.\d+\b", str(program.resolve()))
                yield Version(exact[0] if exact else f"{minor[1]}.99"), str(program.resolve())
