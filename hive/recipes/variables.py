"""The variables that the user passes with --env. Their values stay out of a build's records."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from hive.errors import UsageError
from hive.i18n import tr
from hive.storage.files import write_atomic
from hive.storage.records import Record, read_record

# None stands for a name that was given alone, whose value is read from the environment at each run.
Passed = Mapping[str, str | None]
RESERVED = (
    "HOME",
    "PATH",
    "TMPDIR",
    "TREE",
    "PART",
    "INSTALLED",
    "DOWNLOADS",
    "BUILD_CACHE",
    "HELPERS",
    "UV",
    "PYTHON",
)
_FILE = "variables.json"


class _Stored(Record, kw_only=True):
    values: dict[str, str | None] = {}  # noqa: RUF012 - msgspec copies it


def values_of(passed: Passed) -> dict[str, str]:
    if unset := [name for name, value in passed.items() if value is None and name not in os.environ]:
        raise UsageError(
            tr("--env {name}: it is not set. Export it, or give --env {name}=VALUE.", name=unset[0])
        )
    return {name: os.environ[name] if value is None else value for name, value in passed.items()}


def store_variables(build: Path, passed: Passed) -> None:
    """In a file of their own that only the user can read, since a resume needs them."""
    if passed:
        stored = _Stored(values=read_variables(build) | dict(passed))
        write_atomic(build / _FILE, msgspec.json.encode(stored), mode=0o600)


def stored_variables(build: Path, names: Iterable[str]) -> dict[str, str]:
    stored = read_variables(build)
    return values_of({name: stored.get(name) for name in names})


def read_variables(build: Path) -> dict[str, str | None]:
    return read_record(build / _FILE, _Stored).values if (build / _FILE).exists() else {}
