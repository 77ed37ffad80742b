"""Files that are either wholly old or wholly new, whenever the machine dies."""

import errno
import os
import shutil
import stat
from pathlib import Path

from hive.storage.encoding import encode
from hive.storage.faults import fault_point


def write_atomic(path: Path, data: bytes | str, *, point: str = "file", mode: int = 0o666) -> None:
    """Write a temporary file, sync it and rename it. `point` names the fault points on the way."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        sync_folder(path.parent.parent)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        fault_point(f"{point}.before")
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)
    fault_point(f"{point}.after")


def write_json(path: Path, value: object, *, point: str = "file") -> None:
    write_atomic(path, encode(value, indent=2) + b"\n", point=point)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_tree(folder: Path) -> None:
    """Remove a folder, even where generated code has taken away its own permissions."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    folder.chmod(stat.S_IRWXU)
    for parent, names, _ in os.walk(folder):
        for child in (Path(parent, name) for name in names):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)


def empty_folder(folder: Path) -> None:
    folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
    for child in folder.iterdir():
        remove_tree(child) if child.is_dir() and not child.is_symlink() else child.unlink()
