"""What a run of tests found, whichever runner reported it."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

EXIT_STATUS = "exit status"  # the one case of a command that gives no report


@dataclass(frozen=True)
class Case:
    """A test, or with no `group` a file or package that did not load."""

    group: str  # the report's class name or file
    name: str  # with any parameters in brackets at its end
    passed: bool
    skipped: bool = False
    message: str = ""
    file: str = ""  # the test file, if it is known

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}"

    @property
    def failed(self) -> bool:
        return not (self.passed or self.skipped)

    @property
    def is_load_error(self) -> bool:
        return self.failed and not self.group

    @property
    def test(self) -> str:
        """The name without parameters."""
        return re.sub(r"(?<=\w)\[.*\]$", "", self.name, flags=re.DOTALL)

    def belongs_to(self, path: str, test: str) -> bool:
        test = without_addresses(test)
        if self.name == EXIT_STATUS:
            return self.group == "." or path.startswith(f"{self.group}/")
        if self.file:
            names = (f" > {self.name}", f" > {self.test}")
            return self.file == path and any(name.endswith((f" > {test}", f"::{test}")) for name in names)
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
    longest_silence: float = 0.0

    def __add__(self, other: "TestRun") -> "TestRun":
        troubled = self if self.problem else other if other.problem else None
        return TestRun(
            [*self.cases, *other.cases],
            troubled.problem if troubled else "",
            troubled.output if troubled else f"{self.output}\n{other.output}".strip(),
            self.timed_out or other.timed_out,
            max(self.longest_silence, other.longest_silence),
        )

    @property
    def load_errors(self) -> list[Case]:
        return [case for case in self.cases if case.is_load_error]

    @property
    def names_files(self) -> bool:
        """Whether a file that none of its cases is from was not run. Some reports do not say."""
        return not self.cases or any(case.file for case in self.cases)

    def of(self, path: str, test: str) -> list[Case]:
        return [case for case in self.cases if case.belongs_to(path, test)]

    def passed(self, path: str, test: str) -> bool:
        cases = self.of(path, test)
        return bool(cases) and all(case.passed for case in cases)


def without_addresses(text: str) -> str:
    return re.sub(r"\b0x[0-9a-f]{8,}\b", "0x…", text)


class UnfinishedReport(ValueError):
    """The runner died. What it had reported still shows which tests failed."""

    def __init__(self, cases: list[Case]) -> None:
        super().__init__("the run did not end")
        self.cases = cases
