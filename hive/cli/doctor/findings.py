"""What one check found, and how it is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import click

from hive.cli.terminal.display import padded
from hive.i18n import tr
from hive.settings.schema import Settings

Status = Literal["ok", "warn", "fail", "skip"]
_MARKS = {"ok": ("✓", "green"), "warn": ("!", "yellow"), "fail": ("✗", "red"), "skip": ("-", None)}
_WIDTH = 10


@dataclass(frozen=True)
class Result:
    status: Status
    detail: str
    fix: str = ""  # a command


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    fix: str


Check = Callable[[Settings], list[Result]]


def show(finding: Finding) -> None:
    labels = {
        "settings": tr("Settings"),
        "profiles": tr("Profiles"),
        "keys": tr("Keys"),
        "model": tr("Model"),
        "engines": tr("Engines"),
        "git": "Git",
        "sandbox": tr("Sandbox"),
        "memory": tr("Memory"),
        "skill": tr("Skill"),
        "daemon": tr("Daemon"),
        "server": tr("Server"),
        "browser": tr("Browser"),
        "disk": tr("Disk"),
        "versions": tr("Versions"),
        "tools": tr("Tools"),
        "schema": "JSON",
        "thinking": tr("Thinking"),
        "streaming": tr("Streaming"),
        "usage": tr("Usage"),
    }
    mark, colour = _MARKS[finding.status]
    click.echo(f"{click.style(mark, colour)} {padded(labels[finding.check], _WIDTH)}{finding.detail}")
    if finding.fix:
        click.echo(f"  {' ' * _WIDTH}$ {click.style(finding.fix, bold=True)}")
