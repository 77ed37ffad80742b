"""The machine's own Chromium, and what a sandboxed command needs in order to start it. None is ever downloaded."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from hive.workspace.sandbox import toolchain_paths

VARIABLE = "CHROME_BIN"
_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# The distributions' start scripts read these.
_SETTINGS = ("/etc/chromium.d", "/etc/chromium", "/etc/chromium-browser")


def find_browser() -> str:
    """Its path, or "". A snap cannot start inside another sandbox."""
    named = os.environ.get(VARIABLE)
    found = (Path(path).absolute() for path in map(shutil.which, [named] if named else _NAMES) if path)
    return next((str(path) for path in found if path.resolve().name != "snap"), "")


def browser_paths(browser: str) -> list[Path]:
    bundles = [folder for folder in Path(browser).resolve().parents if folder.suffix == ".app"]
    return [*toolchain_paths(browser), *bundles, *map(Path, _SETTINGS)]


def playwright_folders() -> list[Path]:
    """Where HIVE's `browser` extra is imported from. Empty without it."""
    specs = [find_spec(name) for name in ("playwright", "greenlet")]
    folders = [Path(spec.origin).parent.parent for spec in specs if spec and spec.origin]
    return list(dict.fromkeys(folders)) if len(folders) == len(specs) else []
