"""The `hive` command."""

import gc
import io
import os
import sys
from typing import Any

from hive.i18n import language_from_environment, set_language, tr
from hive.settings import commented_json
from hive.settings.paths import settings_file
from hive.settings.skill import refresh_skill


def main() -> None:
    # By default, a fifth of the time for imports goes to collections that free nothing.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that lacks a character still gets the rest
    # Help texts are translated as their modules load, so the language comes first.
    set_language(chosen_language())
    try:
        if kept := refresh_skill():
            print(
                "hive: " + tr("The skill was updated. Your edits are in {path}", path=kept), file=sys.stderr
            )
    except OSError:
        pass  # `hive doctor` reports a skill that is out of date

    from hive.cli.root import cli

    try:
        cli(prog_name="hive")
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and print that failure too
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def chosen_language() -> str:
    """HIVE_LANG, else hive.json's. Reads the one field by hand, as the full loader would slow `--help`."""
    if chosen := language_from_environment():
        return chosen
    try:
        value: Any = commented_json.parse(settings_file().read_bytes())
        for key in ("language", "default"):
            value = {name.strip().lower(): inner for name, inner in value.items()}[key]
        return "zh" if value.strip().lower() == "zh" else "en"
    except (OSError, ValueError, KeyError, AttributeError, RecursionError):
        return "en"
