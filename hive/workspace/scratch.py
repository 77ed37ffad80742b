"""A checkout's HOME and TMPDIR. Its path is short, since a Unix socket's may have only about 100 bytes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hive.storage.files import remove_tree

_LONGEST_PARENT = 16


@contextmanager
def scratch_for(root: Path) -> Iterator[Path]:
    """A link in `root` names it first, so that it can be found after a crash."""
    remove_scratch(root)
    places = [Path(place).resolve() for place in (tempfile.gettempdir(), "/tmp")]
    short = (place for place in places if len(str(place)) <= _LONGEST_PARENT and os.access(place, os.W_OK))
    folder = next(short, places[0]) / f"hive-{os.urandom(5).hex()}"
    (root / "scratch").symlink_to(folder)
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        remove_scratch(root)


def remove_scratch(root: Path) -> None:
    if (link := root / "scratch").is_symlink():
        remove_tree(link.readlink())
        link.unlink()
