"""Everything that the page says about a build, gathered from its files."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from hive.builds.advice import advice_for
from hive.builds.checkpoint import Checkpoint, Version
from hive.builds.outcome import Verdict, final_verification, verdict_on
from hive.builds.states import State
from hive.builds.store import Build
from hive.gates.static.declared import covering_tests
from hive.i18n import tr
from hive.models.types import Usage
from hive.report.diffs import Diff, DiffReader
from hive.report.screenshots import Screenshot, read_screenshots
from hive.report.trail import Chapter, read_chapters
from hive.storage.records import (
    AttemptResult,
    Brief,
    BuildRequest,
    DamagedRecord,
    GateResult,
    PlannedTask,
    ProtectedChange,
    Review,
    Ruling,
    SecondLook,
    Verification,
)
from hive.workspace.git import GitError
from hive.workspace.trees import EMPTY_TREE


@dataclass(frozen=True)
class AttemptView:
    number: int
    result: AttemptResult | None  # None while it runs
    review: Review | None


@dataclass(frozen=True)
class TaskView:
    plan: PlannedTask
    status: str  # accepted, running, interrupted, failing, pending or dropped
    attempts: list[AttemptView]

    @property
    def key(self) -> str:
        return self.plan.key

    @property
    def review(self) -> Review | None:
        return self.attempts[-1].review if self.attempts else None

    @property
    def result(self) -> AttemptResult | None:
        """The attempt that was merged, or else the last that ended."""
        if self.status == "accepted" and self.review:
            return self.attempts[self.review.accepted - 1].result
        return next((each.result for each in reversed(self.attempts) if each.result), None)

    @property
    def rulings(self) -> list[Ruling]:
        results = [each.result for each in self.attempts if each.result]
        rulings = (
            r for each in results for r in (*each.rulings, *(each.suite.rulings if each.suite else ()))
        )
        return list(dict.fromkeys(rulings))


@dataclass(frozen=True)
class Requirement:
    number: int
    text: str
    status: str  # that of its evidence; before there is any: passing, failing or open
    tests: dict[str, bool | None]  # None: did not run
    tasks: list[str]
    note: str = ""


@dataclass
class Edition:
    """One version of the project."""

    number: int
    version: Version
    request: str
    chapter: Chapter
    brief: Brief | None = None
    verification: Verification | None = None  # set once it has ended on one
    tasks: list[TaskView] = field(default_factory=list)
    requirements: list[Requirement] = field(default_factory=list)
    checks: dict[str, bool | None] = field(default_factory=dict)
    diffs: list[Diff] = field(default_factory=list)
    screenshots: list[Screenshot] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    images: list[Screenshot] = field(default_factory=list)  # the request's
    gaps: list[str] = field(default_factory=list)  # records that could not be read

    @property
    def results(self) -> dict[str, AttemptResult]:
        """By task, of the work that counts."""
        return {task.key: task.result for task in self.tasks if task.result and task.status != "dropped"}

    @property
    def protected(self) -> list[ProtectedChange]:
        changes = (change for result in self.results.values() for change in result.protected)
        return sorted(changes, key=lambda change: bool(change.ruling))

    @property
    def second_look(self) -> SecondLook | None:
        return self.verification.second_look if self.verification else self.chapter.look

    @property
    def assumed(self) -> list[str]:
        """The assumptions that no person has seen."""
        return self.brief.assumptions if self.brief and self.brief.confirmed_by == "--yes" else []


@dataclass(frozen=True)
class Dossier:
    request: BuildRequest
    checkpoint: Checkpoint
    running: bool
    store: str
    best_work: str
    editions: list[Edition]  # the latest first
    verdict: Verdict | None = None
    failing_tests: str = ""

    @property
    def name(self) -> str:
        return self.checkpoint.brief.name if self.checkpoint.brief else self.request.build

    @property
    def current(self) -> Edition:
        """The version whose evidence counts: after a rollback, the one returned to."""
        return self.editions[-(self.editions[0].version.restores or self.editions[0].number)]

    @property
    def usage(self) -> Usage:
        return sum((edition.chapter.usage for edition in self.editions), Usage())


def gather(build: Build, *, running: bool | None = None) -> Dossier:
    running = build.is_running() if running is None else running
    checkpoint = build.checkpoint()
    audit, diffs = build.audit(), DiffReader(build.store)
    chapters = read_chapters(audit, checkpoint.version)
    chapters[-1].tasks = checkpoint.tasks  # the trail of a running build has moved on since
    editions = [
        _edition(build, checkpoint, number, chapters[number - 1], diffs, running)
        for number in range(checkpoint.version, 0, -1)
    ]
    has_best = checkpoint.state is State.FAILED and build.best_work.is_dir()
    best_work = str(build.best_work) if has_best else ""
    verdict = verdict_on(build, checkpoint) if editions[0].verification else None
    patch = str(build.failing_tests) if verdict == "refuted" and build.failing_tests.exists() else ""
    store = str(build.store.folder)
    dossier = Dossier(build.request, checkpoint, running, store, best_work, editions, verdict, patch)
    if verified := dossier.current.verification:
        taken = verified.gates.screenshots
        dossier.current.screenshots += read_screenshots(build.store, taken, dossier.current.gaps)
    dossier.current.gaps += [f"audit/{name}" for name in audit.damaged]
    return dossier


def read_tasks(build: Build, chapter: Chapter, running: bool, gaps: list[str]) -> Iterator[TaskView]:
    for key, progress in chapter.tasks.items():
        try:
            plan = build.task(key)
        except DamagedRecord as error:
            gaps.append(str(error))
            continue
        attempts = []
        for number in range(1, progress.attempt + 1):
            result, review = build.finished_result(key, number), None
            with suppress(DamagedRecord):
                review = build.review(key, number)
            if progress.status == "accepted" and not (result and review):
                gaps.append(f"results/{key}-{number}.json, reviews/{key}-{number}.json")
            attempts.append(AttemptView(number, result, review))
        status: str = progress.status
        if status == "running" and not running:
            status = "interrupted"
        elif status == "pending" and attempts:
            status = "failing"
        yield TaskView(plan, status, attempts)


def _edition(
    build: Build, checkpoint: Checkpoint, number: int, chapter: Chapter, diffs: DiffReader, running: bool
) -> Edition:
    version = checkpoint.versions[number - 1]
    edition = Edition(number, version, version.request if number > 1 else build.request.idea, chapter)
    edition.tasks = list(read_tasks(build, chapter, running, edition.gaps))
    if number == checkpoint.version and checkpoint.brief and checkpoint.brief.version == number:
        edition.brief = checkpoint.brief
    pictures = {tr("Image {number}", number=at): entry for at, entry in enumerate(version.images, 1)}
    edition.images += read_screenshots(build.store, pictures, edition.gaps)
    try:
        edition.advice = advice_for(build, checkpoint, number)
        if version.commit and not version.restores:
            edition.brief, edition.verification = build.brief(number), build.verification(number)
        elif number == checkpoint.version and not version.restores:
            edition.verification = final_verification(build, checkpoint)
    except DamagedRecord as error:
        edition.gaps.append(str(error))
    try:
        edition.diffs = list(_diffs(edition, diffs))
    except GitError as error:
        edition.gaps.append(str(error))
    edition.requirements = list(_requirements(edition))
    if edition.verification:
        edition.checks = dict(edition.verification.gates.checks)
    elif not version.restores:
        labels = chapter.baseline.checks or [f"--check {command}" for command in checkpoint.options.checks]
        edition.checks = {label: chapter.checks.get(label) for label in labels}
    return edition


def _diffs(edition: Edition, reader: DiffReader) -> Iterator[Diff]:
    """Before delivery there is no one tree to show, and making one would mean writing to the build."""
    if end := edition.version.head or edition.version.commit:
        yield reader.read(edition.version.start or EMPTY_TREE, end)
        return
    for task in edition.tasks:
        if task.status != "dropped" and task.result and task.result.tree != task.result.base:
            yield reader.read(task.result.base, task.result.tree, task.key)


def _requirements(edition: Edition) -> Iterator[Requirement]:
    recorded = edition.verification.evidence if edition.verification else []
    evidence = {each.requirement: each for each in recorded}
    for number, text in enumerate(edition.brief.requirements if edition.brief else (), 1):
        tasks = [t for t in edition.tasks if number in t.plan.requirements and t.status != "dropped"]
        keys = [task.key for task in tasks]
        if entry := evidence.get(number):
            passed = entry.status != "unmet"
            yield Requirement(
                number, text, entry.status, dict.fromkeys(entry.tests, passed), keys, entry.note
            )
            continue
        tests: dict[str, bool | None] = {}
        for task in tasks:
            if result := task.result:
                tests |= _results(task.plan, result, number, edition.chapter.fresh_copy or result.gates)
        is_passing = tests and all(tests.values()) and all(task.status == "accepted" for task in tasks)
        status = "failing" if False in tests.values() else "passing" if is_passing else "open"
        yield Requirement(number, text, status, tests, keys)


def _results(
    task: PlannedTask, result: AttemptResult, requirement: int, gates: GateResult
) -> dict[str, bool | None]:
    if not (suite := result.suite):
        return {}
    ran = dict.fromkeys(gates.passed, True) | dict.fromkeys(gates.failed, False)
    proving = covering_tests(suite, suite.proving, task, requirement)
    names = [f"{suite.path}::{name}" for name in covering_tests(suite, suite.names, task, requirement)]
    # A test that passed without the code proves nothing by passing, but it does by failing.
    shown = [f"{suite.path}::{name}" for name in proving] + [name for name in names if ran.get(name) is False]
    return {name: ran.get(name) for name in shown}
