"""What an engine says about its own run, read as its record describes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hive.engines.records import Reading
from hive.models.backend import Counts
from hive.workspace.paths import inside

_MAX_FILE_BYTES = 1_000_000
_DOCUMENT_START = re.compile(r"^\{", re.MULTILINE)


@dataclass(frozen=True)
class Report:
    text: str
    error: str | None  # None unless the engine says that it failed
    counts: Counts


def read_report(reading: Reading, stdout: str, home: Path) -> Report:
    documents = [*_documents(stdout), *_documents(_file_text(home, reading.file))]

    def values(path: str) -> list[object]:
        return [value for each in documents for value in _at(each, path.split(".")) if value] if path else []

    def total(path: str) -> int:
        return sum(value for value in values(path) if isinstance(value, int) and value > 0)

    texts = values(reading.text) if reading.text else [stdout]
    text = str(texts[-1]).strip() if texts else ""
    errors = [text if each is True else str(each) for each in values(reading.failed)]
    counts = Counts(total(reading.input_tokens), total(reading.output_tokens))
    return Report(text, errors[-1] if errors else None, counts)


def _documents(text: str) -> Iterator[object]:
    """Each JSON object that starts a line: one, or one a line, with any other text around them."""
    end = 0
    for start in _DOCUMENT_START.finditer(text):
        if start.start() >= end:
            with suppress(ValueError, RecursionError):
                document, end = json.JSONDecoder().raw_decode(text, start.start())
                yield document


def _at(value: object, path: list[str]) -> Iterator[object]:
    if not path:
        yield value
    elif path[0] == "*" and isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _at(member, path[1:])
    elif isinstance(value, dict):
        yield from _at(value.get(path[0]), path[1:])


def _file_text(home: Path, name: str) -> str:
    # The engine's shell could have left a link or a pipe here.
    with suppress(ValueError, OSError):
        if (path := inside(home, name)).is_file() and not home.is_symlink():
            with path.open("rb") as file:
                return file.read(_MAX_FILE_BYTES).decode(errors="replace")
    return ""
