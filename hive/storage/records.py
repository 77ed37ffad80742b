"""What a build stores. Every file carries `format`, and later releases keep reading it."""

import json
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct, field

from hive.errors import HiveError
from hive.i18n import tr
from hive.storage.encoding import decode

FORMAT = 1
T = TypeVar("T")

# A path's new git entry ("mode sha"), or None where it is deleted.
Changes = dict[str, str | None]
Kind = Literal["", "library", "cli", "web", "refactor", "fix", "tests", "docs", "chore"]


class Record(Struct, kw_only=True):
    format: int = FORMAT


class Brief(Record, kw_only=True):
    name: str
    summary: str
    requirements: list[str]
    questions: list[str] = []
    assumptions: list[str] = []
    examples: list[str] = []
    kind: Kind = ""
    kept: list[int] = []  # requirements that ask only that behaviour stays as it was
    inspected: list[int] = []  # those that no command can show
    added: list[int] = []  # those that came from the user's advice, to which `kind` does not apply
    stack: str = ""
    changing: list[str] = []  # existing tests that the request makes obsolete
    version: int = 1
    confirmed_by: Literal["", "user", "--yes", "--brief"] = ""

    def settled_as(self, requirement: int) -> Literal["kept", "inspected", ""]:
        """The evidence that is enough for a requirement which needs no test of its own."""
        if requirement in self.added:
            return "inspected" if requirement in self.inspected else ""
        if requirement in self.kept or (self.kind == "refactor" and requirement not in self.inspected):
            return "kept"
        return "inspected" if requirement in self.inspected or self.kind in ("docs", "chore") else ""


class BuildRequest(Record, kw_only=True):
    build: str
    created: float
    idea: str
    existing: str = ""  # the repository given with --in
    folder: str = ""  # the folder in it that was named, if not its root
    brief: Brief | None = None


class RepositoryInfo(Struct, frozen=True):
    """What a commit's tree does not tell of its repository."""

    tags: tuple[str, ...] = ()  # the latest that lead up to it, the nearest last
    submodules: dict[str, str] = {}  # each one's tree, or "" where it is not checked out


class Launch(Struct, frozen=True):
    command: str
    url: str = ""  # set for a server: the page to request


class Ruling(Struct, frozen=True):
    test: str
    ruling: Literal["stands", "rewrite", "strike"]
    reason: str = ""
    requirement: int = 0  # the one that the test is about, if the Reviewer said


class Suite(Struct):
    """A task's new tests. Their file may hold old ones too."""

    path: str
    entry: str  # the file, in the build's git store
    names: list[str]
    proving: list[str]  # those that assert something, and failed before the code existed
    rulings: list[Ruling] = []
    satisfied: bool = False  # accepted work passes them already, so the task need change nothing
    support: Changes = {}  # the tester's fixtures and data
    covers: dict[str, list[int]] = {}  # by test: the requirements that the tester named beside the code

    @property
    def files(self) -> Changes:
        return self.support | {self.path: self.entry}


class ProofCommand(Struct, frozen=True):
    """It shows what no test can: it fails before the work, and succeeds after it."""

    requirement: int
    command: str


class PlannedTask(Record, kw_only=True):
    key: str  # unique in the build, whereas a later plan may use an id again
    id: str
    plan: int = 1
    version: int = 1
    title: str
    role: str = "coder"
    files: list[str] = []
    tests: str = ""
    depends_on: list[str] = []
    requirements: list[int] = []
    interface: str = ""
    packages: list[str] = []
    dev_packages: list[str] = []
    read: list[str] = []
    commit: str = ""  # the subject of its commit
    mends: dict[str, str] = {}  # old tests that fail and have to pass, each with its file
    clears: dict[str, str] = {}  # the project's checks that have to be green, each with what it finds now
    proofs: list[ProofCommand] = []
    subject: list[str] = []  # for a task that only adds tests: the code that they test
    widens: str = ""  # the key of a task that failed for want of files that this one lists; its work is kept
    given: Suite | None = None  # for a repair: the verifier's failing tests


class Failure(Struct):
    gate: str
    summary: str
    detail: str = ""
    disputable: list[str] = []  # set only when nothing but the task's own tester's tests is red


class GateResult(Struct):
    failure: Failure | None = None
    passed: list[str] = []
    failed: list[str] = []
    checks: dict[str, bool] = {}  # the user's, by label
    tests_passed: int = 0  # in the whole run
    launched: str = ""
    flaky: list[str] = []  # old tests that failed, but not because of the change
    old_failures: list[str] = []  # tests that fail on the starting tree too
    suspects: list[str] = []  # the files of old tests that the change broke
    project_checks: list[str] = []  # the project's own, which found nothing new
    unguarded: list[str] = []
    skipped: list[str] = []  # new tests that skip themselves on this machine
    doubts: list[str] = []  # what only suggests a stub or a recited answer, for the Reviewer to judge
    proved: list[str] = []  # the plan's commands that failed at the start and succeed now
    ran: list[str] = []  # the lines that show how to run the project, each of which was run
    screenshots: dict[str, str] = {}  # by the page's URL: a PNG, in the build's git store


class Issue(Struct, frozen=True):
    message: str = ""
    file: str = ""
    requirement: int | None = None


class Opinion(Struct):
    verdict: Literal["pass", "minor", "fatal"]
    issues: list[Issue] = []
    allowed: dict[str, str] = {}  # by its name: why the request calls for a protected change


class ProtectedChange(Struct, frozen=True):
    """An old test or fixture that is removed or changed inside, or a check that may be loosened."""

    path: str
    name: str  # "" for the file as a whole
    what: Literal["removed", "changed", "added", "loosened"]
    ruling: str = ""  # the Reviewer's reason for allowing it

    @property
    def label(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path


class Survivor(Struct, frozen=True):
    """A deliberate bug that no test noticed."""

    file: str
    line: int
    before: str  # the line as it is
    after: str  # and with the bug


class MutationScore(Struct, frozen=True):
    made: int = 0
    tried: int = 0  # fewer than were made, where time ran out
    killed: int = 0


class Sabotage(Struct):
    """What a task's tests noticed when its work was broken on purpose."""

    tried: int = 0  # those that still built
    missed: list[int] = []  # the requirements whose tests noticed none
    survivors: list[Survivor] = []


class Strength(Struct, kw_only=True):
    """What --thorough found out about the lines that an attempt changed, with the tests that were kept."""

    lines_covered: int = 0
    lines_total: int = 0  # 0 where coverage was not measured
    uncovered: dict[str, list[int]] = {}  # line numbers, by file
    before: MutationScore | None = None  # None where nothing was mutated
    after: MutationScore | None = None  # once the tester has answered; the same, if no test was added
    survivors: list[Survivor] = []
    added_tests: list[str] = []
    notes: list[str] = []  # for people: what was not measured, and why


class AttemptResult(Record, kw_only=True):
    task: str
    attempt: int
    base: str  # the tree that the task started from
    tree: str
    changes: Changes = {}
    packages: dict[str, str | None] = {}  # dependencies declared, or dropped
    alters_shared: bool = False  # it changes a file that was there before, or that was not planned
    suite: Suite | None = None
    engine: str = ""
    gates: GateResult = field(default_factory=GateResult)
    strength: Strength | None = None  # with --thorough
    opinion: Opinion | None = None
    rulings: list[Ruling] = []
    protected: list[ProtectedChange] = []
    sabotage: Sabotage | None = None
    remarks: str = ""  # what the Coder said beside its files
    notes: str = ""  # what it had looked at, if it ran out of turns
    caveats: list[str] = []

    @property
    def all_changes(self) -> Changes:
        """The tester's, and over them the Coder's."""
        return (self.suite.files if self.suite else {}) | self.changes

    @property
    def amendments(self) -> list[Ruling]:
        return [ruling for ruling in self.rulings if ruling.ruling != "stands"]


class Review(Record, kw_only=True):
    """What code made of an attempt's gates and the Reviewer's opinion."""

    task: str
    attempt: int
    verdict: Literal["pass", "minor", "fatal"]
    basis: Literal["gates", "reviewer", "default", "override", "dispute", "objection", "merge"]
    reason: str
    feedback: str = ""
    accepted: int = 0  # on a pass, the attempt that is merged: this one, or the best green one


class Evidence(Struct):
    requirement: int
    text: str
    status: Literal["verified", "kept", "inspected", "unverified", "unmet"]
    tests: list[str] = []
    note: str = ""


class SecondLook(Struct, frozen=True):
    """What the verifier made of the finished work."""

    skipped: str = ""  # why there was none
    tried: int = 0  # its tests
    findings: dict[str, str] = {}  # those that failed and stood, each with what it shows
    dismissed: list[str] = []
    tests: Suite | None = None  # the findings'


class Verification(Record, kw_only=True):
    version: int
    tree: str
    gates: GateResult
    evidence: list[Evidence]
    proving_checks: list[str] = []  # the user's checks that failed at the start and pass now
    install: list[str] = []
    run: list[str] = []
    test: list[str] = []
    unguarded: list[str] = []  # for people: what no check covered
    second_look: SecondLook | None = None


class DamagedRecord(HiveError):
    pass


def read_record(path: Path, kind: type[T]) -> T:
    try:
        data = path.read_bytes()
        if msgspec.convert(json.loads(data), Record).format <= FORMAT:
            return decode(data, kind)
    except (FileNotFoundError, ValueError, RecursionError) as error:
        raise DamagedRecord(
            tr("{path} is missing or damaged ({error}). Restore it from a backup.", path=path, error=error)
        ) from error
    raise HiveError(tr("{path} was written by a newer HIVE. Run `hive upgrade`.", path=path))
