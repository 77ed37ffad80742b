"""A build as a person or a program wants to see it, read from its files. It may still be running."""

from msgspec import Struct, field

from hive.errors import Stopped, Waiting
from hive.i18n import tr
from hive.models.types import Usage
from hive.orchestrator.builds import Build
from hive.orchestrator.checkpoint import Checkpoint, Setback
from hive.orchestrator.machine import State
from hive.orchestrator.totals import total_strength
from hive.storage.records import Brief, Evidence, Strength


class TaskOutcome(Struct):
    key: str
    title: str
    role: str
    status: str
    attempts: int
    depends_on: list[str]
    remarks: list[str]  # defaults, overrides, open objections and rulings on tests
    strength: Strength | None = None


class Outcome(Struct, kw_only=True):
    build: str
    state: State
    project: str | None
    workspace: str
    branch: str | None = None
    version: int = 1
    running: bool = False
    stopped: str | None = None
    questions: list[str] = []
    brief: Brief | None = None
    failure: Setback | None = None
    best_work: str | None = None
    tasks: list[TaskOutcome] = []
    requirements: list[Evidence] = []
    checks: dict[str, bool] = {}
    tests_passed: int = 0
    flaky: list[str] = []
    project_checks: list[str] = []  # the project's own build, types and linters
    unguarded: list[str] = []
    strength: Strength | None = None  # with --thorough: the sum over this version's tasks
    install: list[str] = []
    run: list[str] = []
    test: list[str] = []
    usage: Usage = field(default_factory=Usage)
    tokens: int = 0
    seconds: float = 0.0

    @property
    def is_waiting(self) -> bool:
        return self.state is State.CONFIRMING and not self.running

    @property
    def exit_status(self) -> int:
        if self.state in (State.DONE, State.FAILED):
            return int(self.state is State.FAILED)
        return Waiting.exit_status if self.is_waiting else Stopped.exit_status


def outcome_of(build: Build, *, running: bool | None = None) -> Outcome:
    # Asked first: a build that ends in between is then seen as running, never as stopped halfway.
    running = build.is_running() if running is None else running
    now = build.checkpoint()
    has_failed = now.state is State.FAILED
    outcome = Outcome(
        build=build.id,
        state=now.state,
        project=now.project or None,
        workspace=str(build.folder),
        branch=now.versions[-1].branch or None if now.versions else None,
        version=now.version,
        running=running,
        stopped=now.stopped or None,
        questions=now.brief.questions if now.brief and now.state is State.CONFIRMING else [],
        brief=now.brief,
        failure=now.setback if has_failed else None,
        best_work=str(build.best_work) if has_failed and build.best_work.is_dir() else None,
        tasks=[_task_outcome(build, now, key) for key in now.tasks],
        usage=now.usage,
        tokens=now.usage.total_tokens,
        seconds=now.seconds,
    )
    verified = build.verification(now.versions[-1].restores or now.version) if now.versions else None
    if verified and now.state is State.DONE:
        outcome.requirements, outcome.checks = verified.evidence, verified.gates.checks
        outcome.tests_passed, outcome.flaky = verified.gates.tests_passed, verified.gates.flaky
        outcome.project_checks, outcome.unguarded = verified.gates.project_checks, verified.unguarded
        outcome.install, outcome.run, outcome.test = verified.install, verified.run, verified.test
        own = [task for task in outcome.tasks if build.task(task.key).version == verified.version]
        outcome.strength = total_strength([task.strength for task in own if task.strength])
    return outcome


def _task_outcome(build: Build, now: Checkpoint, key: str) -> TaskOutcome:
    task, progress = build.task(key), now.tasks[key]
    remarks, strength = [], None
    if progress.status == "accepted":
        review, result = build.review(key, progress.attempt), build.accepted_result(key, now)
        strength = result.strength
        if review.basis in ("override", "objection") or (review.basis == "default" and result.changes):
            remarks.append(review.reason)
        rulings = [
            ruling for number in range(1, result.attempt) for ruling in build.result(key, number).rulings
        ]
        for ruling in dict.fromkeys([*rulings, *(result.suite.rulings if result.suite else ())]):
            if ruling.ruling == "strike":
                remarks.append(tr("{test} was struck: {reason}", test=ruling.test, reason=ruling.reason))
            elif ruling.ruling == "rewrite":
                remarks.append(
                    tr(
                        "{test} was sent back to be rewritten: {reason}",
                        test=ruling.test,
                        reason=ruling.reason,
                    )
                )
    return TaskOutcome(
        key, task.title, task.role, progress.status, progress.attempt, task.depends_on, remarks, strength
    )
