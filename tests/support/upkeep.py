"""What the tests of settings, governance and their commands share."""

import json

from click.testing import CliRunner

from hive.cli.root import cli
from hive.learning.library import Lesson
from hive.settings.load import warn_once


def hive(*arguments, input=None):
    warn_once.cache_clear()
    return CliRunner().invoke(cli, arguments, input=input, catch_exceptions=False)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def calculator(build="b1", **changes):
    lesson = {
        "version": 1,
        "name": "calc",
        "idea": "A CLI calculator",
        "summary": "A calculator that evaluates arithmetic expressions",
        "requirements": ["Evaluates + - * /"],
        "stack": "python",
        "tasks": [("Parse and evaluate expressions", ["calc.py"])],
        "packages": ["lark"],
        "fixes": [("ZeroDivisionError in divide", "+    if divisor == 0:")],
        "preferences": ["Use decimals, never floats"],
    }
    return Lesson(build=build, **lesson | changes)


def diary(build="b2"):
    return Lesson(
        build,
        1,
        "diary",
        "A CLI diary",
        "Keeps dated journal entries",
        stack="python",
        tasks=[("Store entries", ["diary.py"])],
        fixes=[("UnicodeDecodeError on entries", "+encoding='utf-8'")],
        preferences=["Weeks start on Monday"],
    )
