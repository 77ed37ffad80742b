"""Plain output. A path or a command is never wrapped, so that it can be copied."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

import click
from rich.cells import cell_len

from hive.storage.encoding import to_builtins
from hive.text import printable


def say(text: str = "") -> None:
    click.echo(printable(text))


def say_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    cleaned = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cleaned, strict=True)]
    for row in cleaned:
        say(indent + "  ".join(map(padded, row, widths)).rstrip())


def padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000 or unit == "GB":
            break
        count /= 1000
    return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"


def edit_command(path: Path) -> str:
    return f"${{EDITOR:-vi}} {shlex.quote(str(path))}"


def print_json(value: object) -> None:
    """ASCII only, so that no control character reaches a terminal through it either."""
    click.echo(json.dumps(to_builtins(value), indent=2))
