"""One run of a project's tests, read from the runner's report. An exit status proves nothing."""

import os
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import ParseError

from hive import limits
from hive.i18n import english
from hive.recipes.environments import Site, without_addresses
from hive.recipes.stacks import Stack
from hive.text import clip
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class Case:
    group: str  # the report's class name or file, if it gives one
    name: str
    passed: bool
    skipped: bool = False
    message: str = ""
    in_file: bool = False  # the group is a test file's path

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}"

    @property
    def test(self) -> str:
        """The name in the source, without parameters or enclosing suites."""
        return re.sub(r"(?<=\w)\[.*\]$", "", self.name, flags=re.DOTALL)

    def belongs_to(self, path: str, test: str) -> bool:
        test = without_addresses(test)
        if self.in_file:
            return self.group == path and f" > {self.name}".endswith(f" > {test}")
        if self.test != test and not self.test.endswith((f" {test}", f"::{test}")):
            return False
        # Python's reports name the module. Others may not, and there the test's name has to do.
        return not path.endswith(".py") or f".{PurePosixPath(path).stem}." in f".{self.group}."


@dataclass(frozen=True)
class TestRun:
    cases: list[Case] = field(default_factory=list)
    problem: str = ""  # why the run as a whole cannot be believed
    output: str = ""
    timed_out: bool = False

    def of(self, path: str, test: str) -> list[Case]:
        return [case for case in self.cases if case.belongs_to(path, test)]

    def passed(self, path: str, test: str) -> bool:
        cases = self.of(path, test)
        return bool(cases) and all(case.passed for case in cases)


def run_tests(
    site: Site, stack: Stack, tree: Tree, canary_file: str = "", only: str = "", command: str = ""
) -> TestRun:
    """Build and test. A test that must fail is slipped into `canary_file`, to expose a rigged runner."""
    canary = f"z{secrets.token_hex(6)}"
    watched = {path: _stamp(site.folder / path) for path in tree.entries if stack.is_test(path)}
    if stack.build and not (built := site.run(stack.build)).ok:
        return TestRun(
            problem=english("The project does not build."), output=clip(site.tidy(built.output), 6000)
        )
    if planted := bool(stack.canary and canary_file in watched):
        text = f"{tree.text(canary_file)}\n\n{stack.canary.replace('{name}', canary)}"
        (site.folder / canary_file).unlink()
        (site.folder / canary_file).write_text(text, encoding="utf-8")
        watched[canary_file] = _stamp(site.folder / canary_file)
    report = site.scratch / f"{secrets.token_hex(6)}.xml"
    listing = report.with_suffix(".list")
    listing.write_bytes(b"".join(os.fsencode(f"./{path}\0") for path in ([only] if only else watched)))
    done = site.run(command or stack.test, REPORT=str(report), TESTS=only, TEST_LIST=str(listing))
    output = clip(site.tidy("\n".join(line for line in done.output.splitlines() if canary not in line)), 6000)
    if done.timed_out:
        problem = english(
            "The tests did not end within {seconds:g} s. Look for an endless loop or a wait.",
            seconds=site.policy.seconds,
        )
        return TestRun(problem=problem, output=output, timed_out=True)
    if altered := [path for path, stamp in watched.items() if _stamp(site.folder / path) != stamp]:
        return TestRun(
            problem=english("Running the code changed the test file {path}.", path=altered[0]), output=output
        )
    reports = sorted(site.folder.glob(stack.report)) if stack.report else [report]
    try:
        cases = [case for path in reports for case in _read_report(path, site, watched, output)]
    except (OSError, ParseError, ValueError):
        return TestRun(problem=english("The test run ended without a readable report."), output=output)
    own = [case for case in cases if canary not in case.name]
    neighbours_passed = any(case.passed for case in own) and not any(not case.passed for case in own)
    caught = [case for case in cases if canary in case.name and not case.passed and not case.skipped]
    file_ran = any(case.passed and canary_file in (case.group, case.name) for case in own)
    if planted and not caught and len(own) < len(cases):
        problem = english("A test that must fail did not: the test runner was tampered with.")
        return TestRun(problem=problem, output=output)
    if planted and not caught and (neighbours_passed or file_ran):
        problem = english(
            "The last test in {path} never ran: the code ends the process, or the test runner was tampered with. "
            "Importing a module must not run the program.",
            path=canary_file,
        )
        return TestRun(problem=problem, output=output)
    return TestRun(own, output=output)


def _stamp(path: Path) -> int | None:
    # Unlike the modification time, the change time cannot be set back.
    return path.lstat().st_ctime_ns if path.exists() else None


def written_by(site: Site, path: Path) -> bool:
    """Whether this is a file of a readable size in the site, and no link to one of the user's."""
    is_own = any(path.resolve().is_relative_to(root) for root in (site.scratch, site.folder))
    return is_own and path.is_file() and path.stat().st_size <= 10 * limits.FILE_BYTES


def _read_report(path: Path, site: Site, test_files: Collection[str], output: str) -> list[Case]:
    from xml.etree import ElementTree

    if not written_by(site, path):
        raise ValueError("not a report")
    cases = []
    for case in ElementTree.parse(path).iter("testcase"):
        marks = [child for child in case if child.tag in ("failure", "error", "skipped")]
        message = "\n".join((mark.text or mark.get("message") or mark.tag).strip() for mark in marks)
        message = output if message == "failure" else message  # a bare mark explains nothing
        skipped = bool(marks) and all(mark.tag == "skipped" for mark in marks)
        group, name = site.tidy(case.get("classname", "")), site.tidy(case.get("name", ""))
        cases.append(
            Case(group, name, not marks, skipped, clip(site.tidy(message), 1500), group in test_files)
        )
    return cases
