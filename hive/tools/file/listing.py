"""A folder's contents, shallowest first, so that a cut list still shows the top."""

import os
from collections import deque
from pathlib import Path

MAX_ENTRIES = 300
UNOPENED = frozenset(
    {".git", ".hg", ".mypy_cache", ".next", ".pytest_cache", ".ruff_cache", ".tox", ".venv"}
    | {"__pycache__", "node_modules", "target", "venv"}
)


def list_tree(folder: Path, root: Path, max_depth: int) -> str:
    """One path a line, relative to `root`. Links are named and never followed."""
    lines: list[str] = []
    waiting = deque([(folder, 1)])
    while waiting and len(lines) <= MAX_ENTRIES:
        parent, depth = waiting.popleft()
        try:
            entries = sorted(os.scandir(parent), key=lambda entry: entry.name)
        except PermissionError:
            continue
        for entry in entries[: MAX_ENTRIES + 1]:
            name = Path(entry.path).relative_to(root).as_posix()
            if not entry.is_dir(follow_symlinks=False):
                lines.append(f"{name} (link)" if entry.is_symlink() else name)
            elif entry.name in UNOPENED:
                lines.append(f"{name}/ (skipped)")
            else:
                lines.append(f"{name}/")
                if depth < max_depth:
                    waiting.append((Path(entry.path), depth + 1))
    more = [f"[Only {MAX_ENTRIES} entries are shown. List a subfolder.]"] if len(lines) > MAX_ENTRIES else []
    return "\n".join([*sorted(lines[:MAX_ENTRIES]), *more]) or "(empty)"
