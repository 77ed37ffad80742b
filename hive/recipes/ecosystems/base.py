"""What HIVE has to know about a language and its tools. Each ecosystem's module fills this in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from hive.recipes.cases import Case
from hive.recipes.folders import Folder
from hive.recipes.recipe import Part

# Put before a command whose output is its report.
RECORD = '"$PYTHON" -I "$HELPERS/record.py"'


@dataclass(frozen=True)
class RawRun:
    """What one test command left."""

    folder: Folder
    part: Part
    reports: Sequence[Path]  # $REPORT, or the files that match `part.report`, where they were written
    output: str  # cut in the middle if it is long
    succeeded: bool
    listing: bool  # the command was `list_tests`


class Ecosystem:
    markers: tuple[str, ...] = ()  # a folder with one of these files may be a part
    suffixes: tuple[str, ...] = ()  # of its source files
    registry = ""  # where its tools come from: "pypi" or "npm"
    package_format = ""  # how a plan names a package
    declares_in_members = False  # `with_packages` is given the workspace member's folder, not the part's
    # What every part of this kind has unless it says otherwise. Alone, it serves a folder with no manifest.
    defaults: Part

    def detect(self, folder: Folder) -> list[Part]:
        """The ways to set this folder up, the likeliest first. The first that is proved is used."""
        raise NotImplementedError

    def covers(self, parent: Folder, child: Folder) -> bool:
        """Whether the parent's set-up and tests take in the child, as a workspace does its members."""
        return False

    def compiles(self, folder: Folder) -> tuple[str, ...]:
        """Other ecosystems whose code in this folder is built as a piece of this part, and is no part itself."""
        return ()

    def host_variables(self) -> dict[str, str]:
        """What the toolchain needs in order to find itself, once HOME is no longer the user's."""
        return {}

    def installer_files(self) -> dict[str, str]:
        """The user's registry settings, by their path in the HOME of a command that is online."""
        return {}

    def with_programs(self, part: Part, programs: Sequence[str]) -> Part:
        """The part with those of these programs that are tools of this ecosystem, for a --check."""
        return part

    def read_report(self, run: RawRun) -> list[Case]:
        """Each case's `file` is relative to the part. Raises ValueError where there is no readable report."""
        if not run.reports:
            raise ValueError("no report")
        return [case for path in run.reports for case in junit_cases(path, run.part)]

    def selection(self, folder: Folder, files: Sequence[str]) -> list[list[str]]:
        """The arguments with which `test_some` runs these test files: a list for each run that it takes."""
        return [list(files)]

    def reordering(self, env: Mapping[str, str], seed: int) -> dict[str, str]:
        """The variables with which the tests run in another order, and hashes come out differently."""
        return {}

    def companions(self, folder: Folder, source: str) -> list[str]:
        """Files whose tests belong to this source file though they need not name it."""
        return []

    def blank_test(self, folder: Folder, beside: str, name: str) -> tuple[str, str]:
        """The path and text of a new file that the runner finds as it does `beside`, ready for a canary."""
        path = PurePosixPath(beside)
        stem, dot, suffixes = path.name.partition(".")
        return str(path.with_name(f"{stem}_{name}{dot}{suffixes}")), ""

    def with_canary(self, text: str, canary: str) -> str:
        return f"{text}\n\n{canary}"

    def is_package(self, entry: str) -> bool:
        """Whether a plan may name this. It becomes an argument of `add`, so it is never an option or a URL."""
        return bool(re.fullmatch(r"[\w@][\w@./:+^~<>=*-]*", entry)) and "://" not in entry

    def is_dev_package(self, entry: str) -> bool:
        """Whether this is known to serve only tests or checks."""
        return False

    def with_packages(self, folder: Folder, entries: Sequence[str], *, dev: bool) -> Mapping[str, str]:
        """For a part with no `add` command: the manifests, by their path in it, with these declared."""
        raise ValueError("This project has no place for a package that HIVE knows of. Edit its manifest.")

    def check_settings(self, name: str, text: str) -> Any:
        """Whatever in a shared file, such as a manifest, configures the checks."""
        return None


def junit_cases(path: Path, part: Part) -> Iterator[Case]:
    from xml.etree import ElementTree

    try:
        elements = ElementTree.parse(path).iter("testcase")
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from error
    for case in elements:
        marks = [child for child in case if child.tag in ("failure", "error", "skipped")]
        message = "\n".join((mark.text or mark.get("message") or mark.tag).strip() for mark in marks)
        skipped = bool(marks) and all(mark.tag == "skipped" for mark in marks)
        group = case.get("classname", "")
        file = case.get("file", "").removeprefix("./") or (group if part.is_test(part.rooted(group)) else "")
        yield Case(group, case.get("name", ""), not marks, skipped, message, file)
