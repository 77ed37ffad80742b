"""What scripts/record_release.py kept of a release, and how to unpack it somewhere else."""

import hashlib
import io
import json
import lzma
import os
import sqlite3
import tarfile
from contextlib import closing
from functools import cache
from pathlib import Path

import msgspec

DATA = Path(__file__).with_name("data")
RELEASE = "b9416d4"
RECORDED_IN = "/tmp/hive-release"


def interface():
    return json.loads((DATA / f"{RELEASE}.json").read_text())


@cache
def _archive():
    return lzma.decompress((DATA / f"{RELEASE}.tar.xz").read_bytes())


def unpack(folder, builds=None):
    """Fill `folder` with hermes/, repositories/ and agents/. Returns what the release showed of each build.

    Unpacking is most of a test's cost, so `builds` may name the only ones that are wanted.
    """
    with tarfile.open(fileobj=io.BytesIO(_archive())) as archive:
        shown = json.loads(_moved(archive.extractfile("shown.json").read(), folder))
        unwanted = {
            part
            for name, each in shown["builds"].items()
            if builds is not None and name not in builds
            for part in (name, each["status"]["build"])
        }
        for member in archive:
            path = folder / member.name
            if unwanted.intersection(member.name.split("/")[:4]):
                continue
            if member.isdir():
                path.mkdir(parents=True, exist_ok=True)
            else:
                _write(path, archive.extractfile(member).read(), folder)
                path.chmod(member.mode)
                os.utime(path, (member.mtime, member.mtime))  # builds of one second are listed by it
    return shown


def _moved(content, folder):
    return content.replace(RECORDED_IN.encode(), bytes(folder))


def _write(path, content, folder):
    if RECORDED_IN.encode() not in content:
        path.write_bytes(content)
    elif path.suffix == ".db":
        path.write_bytes(content)
        _move_rows(path, folder)
    elif path.name == "checkpoint.json":
        assert json.loads(content)["digest"] == _digest(json.loads(content))
        state = json.loads(_moved(content, folder))
        path.write_text(json.dumps(state | {"digest": _digest(state)}))
    else:
        path.write_bytes(_moved(content, folder))


def _digest(state):
    """The release's own checksum. It is copied, not imported, so that a change to it shows as damage."""
    return hashlib.sha256(msgspec.json.encode(state | {"digest": ""}, order="sorted")).hexdigest()[:16]


def _move_rows(path, folder):
    columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.type = 'TEXT'"
    with closing(sqlite3.connect(path)) as database, database:
        for table, column in database.execute(columns).fetchall():
            update = f'UPDATE "{table}" SET "{column}" = replace("{column}", ?, ?)'
            database.execute(update, (RECORDED_IN, str(folder)))


def missing(then, now, path=""):
    """Where `now` has less than `then`, or something else. It may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [
            gap
            for key in then
            for gap in (
                missing(then[key], now[key], f"{path}/{key}") if key in now else [f"{path}/{key} is gone"]
            )
        ]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [gap for at, each in enumerate(then) for gap in missing(each, now[at], f"{path}/{at}")]
    return [] if then == now else [f"{path} was {then!r}, and is {now!r}"]
