"""Plain output. A path or a command is never wrapped, so that it can be copied."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click
from rich.cells import cell_len

from hive.text import printable


def say(text: str = "") -> None:
    click.echo(printable(text))


def say_json(value: object) -> None:
    from hive.cli.screens import print_json  # it loads the orchestrator's records, which `say` does not need

    print_json(value)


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
