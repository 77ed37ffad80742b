"""The shell commands that a project gives in its CI, its Makefile and its scripts. They are read, never run."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile

from hive.recipes.folders import Folder, table, tables

_RUNS_TESTS = re.compile(r"^(?!.*\binstall\b).*(\b(pytest|tox|nox|unittest)\b| test\b|/tests?[\w-]*\.sh)")
_SCRIPT = re.compile(r"(?:(?:ba)?sh |python3? )?([\w./-]+\.(?:sh|py))")
_GENERATES = re.compile(r"gen|compile|build|prepare")
_FILLS = re.compile(r"pre-?start|^alembic upgrade|(migrat\w+|seed)\.(sh|py)$|^flask db upgrade")


@dataclass(frozen=True)
class CiJob:
    source: str
    commands: list[list[str]]

    def variables(self, program: str) -> dict[str, str]:
        """Those that are set in front of a command which runs this program."""
        calling = next((words for words in self.commands if program in words), [])
        pairs = (word.split("=", 1) for word in takewhile(re.compile(r"\w+=").match, calling))
        return {name: value for name, value in pairs if "$" not in value}

    def calls(self, program: str) -> list[list[str]]:
        """The arguments of each command that runs this program, directly or through a wrapper."""
        return [
            words[at + 1 :]
            for words in self.commands
            if not {"install", "add", "echo"} & set(words[:4])
            for at in [next((at for at, word in enumerate(words) if posixpath.basename(word) == program), -1)]
            if at >= 0 and (at == 0 or words[at - 1] not in ("--with", "-e", "--group", "--extra", "-G"))
        ]


def groundwork(folder: Folder) -> tuple[list[str], list[str], str]:
    """What CI runs just before the tests to generate files, what to fill a database, and where it says so."""
    for job in jobs(folder):
        lines = [re.sub(r"^(uv|poetry|pdm|pipenv) run ", "", shlex.join(words)) for words in job.commands]
        before = list(takewhile(lambda line: not _RUNS_TESTS.search(line), lines))
        if job.source in folder.ci and len(before) < len(lines):
            scripts = [line for line in before if (found := _SCRIPT.fullmatch(line)) and found[1] in folder]
            # A CI job's shell is bash, which also runs a script that has no #! line.
            named = {
                line: f"bash {line}" if line.endswith(".sh") and " " not in line else line for line in scripts
            }
            before, scripts = [named.get(line, line) for line in before], list(named.values())
            filling = [
                line for line in before if _FILLS.search(line) and (line in scripts or ".sh" not in line)
            ]
            generating = [line for line in scripts if _GENERATES.search(line) and line not in filling]
            return generating, filling, job.source
    return [], [], ""


def jobs(folder: Folder) -> Iterator[CiJob]:
    """Those that work in this folder."""
    root = Folder(folder.tree)
    # The workflow that is named for tests says most about them.
    for path in sorted(folder.ci, key=lambda path: not re.search(r"/(tests?|ci)\.", path)):
        for job in table(root.yaml(path), "jobs").values():
            usual = table(job, "defaults", "run").get("working-directory", ".")
            here = (
                step
                for step in tables(table(job).get("steps"))
                if posixpath.normpath(str(step.get("working-directory", usual))) == (folder.path or ".")
            )
            yield CiJob(path, commands("\n".join(str(step.get("run", "")) for step in here)))
    for path in folder.glob("/Makefile", "/justfile", "/scripts/test*", "/scripts/lint*", "/scripts/check*"):
        yield CiJob(path, commands(re.sub(r"(?m)^\t[@-]*", "", folder.text(path))))


def commands(script: str) -> list[list[str]]:
    found = []
    for line in re.split(r"\n|&&|;", re.sub(r"\$\{\{.*?\}\}", "$X", script.replace("\\\n", " "))):
        with suppress(ValueError):
            found.append(shlex.split(line, comments=True))
    return list(filter(None, found))


def option_values(arguments: list[str], *options: str) -> list[str]:
    """What follows each of these options, as `--name value` or `--name=value`."""
    joined = [
        word.partition("=")[2] for word in arguments if "=" in word and word.partition("=")[0] in options
    ]
    return [*joined, *(value for option, value in pairwise(arguments) if option in options)]
