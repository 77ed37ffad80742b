"""A build as a person or a program wants to see it, read from its files. It may still be running."""

import json
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from hive.builds.advice import advice_for
from hive.builds.checkpoint import Checkpoint, Proposal, Setback
from hive.builds.states import State
from hive.builds.store import Build
from hive.builds.totals import total_strength
from hive.errors import Stopped, UsageError, Waiting
from hive.i18n import english
from hive.models.types import Usage
from hive.storage.encoding import to_builtins
from hive.storage.records import (
    Brief,
    Evidence,
    ProtectedChange,
    SecondLook,
    Strength,
    Survivor,
    Verification,
)

Verdict = Literal["verified", "refuted", "unproved"]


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
    plan: Proposal | None = None  # one that waits for approval
    advice: list[str] = []
    pull_request: str | None = None  # its address
    owes_forge: bool = False  # the push, the pull request or the comment is still to be made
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
    protected: list[ProtectedChange] = []  # old tests and checks that were changed, each with its ruling
    survivors: list[Survivor] = []  # sabotage that no test noticed
    doubts: list[str] = []  # what only suggests a stub or a recited answer
    second_look: SecondLook | None = None
    judged: bool = False  # someone else's change, for `hive verify`
    verdict: Verdict | None = None  # on that change
    failing_tests: str | None = None  # the path of a patch that adds those which refute it
    report: str | None = None  # the paths of the page and the Markdown that come with a verdict
    markdown: str | None = None
    install: list[str] = []
    run: list[str] = []
    test: list[str] = []
    usage: Usage = field(default_factory=Usage)
    tokens: int = 0
    seconds: float = 0.0
    error: str | None = None  # what stopped the call that returned this; left out of the JSON if nothing did

    @property
    def is_waiting(self) -> bool:
        return (self.state is State.CONFIRMING or bool(self.plan)) and not self.running

    @property
    def exit_status(self) -> int:
        if self.error or (self.state is State.DONE and self.owes_forge):
            return Stopped.exit_status
        if self.judged and self.failure and not self.requirements:
            # It is neither refuted nor unproved. A role that gives up says why in the summary alone.
            return Stopped.exit_status if self.failure.detail else UsageError.exit_status
        if self.state in (State.DONE, State.FAILED):
            return int(self.state is State.FAILED)
        return Waiting.exit_status if self.is_waiting else Stopped.exit_status

    def to_json(self) -> dict[str, Any]:
        fields = json.loads(json.dumps(to_builtins(self)))
        return {name: value for name, value in fields.items() if name != "error" or value}


def outcome_of(build: Build, *, running: bool | None = None) -> Outcome:
    # Asked first: a build that ends in between is then seen as running, never as stopped halfway.
    running = build.is_running() if running is None else running
    checkpoint = build.checkpoint()
    has_failed = checkpoint.state is State.FAILED
    outcome = Outcome(
        build=build.id,
        state=checkpoint.state,
        project=(build.request.existing if checkpoint.only_judges else checkpoint.project) or None,
        workspace=str(build.folder),
        branch=checkpoint.versions[-1].branch or None if checkpoint.versions else None,
        version=checkpoint.version,
        running=running,
        stopped=checkpoint.stopped or None,
        questions=checkpoint.brief.questions
        if checkpoint.brief and checkpoint.state is State.CONFIRMING
        else [],
        brief=checkpoint.brief,
        plan=checkpoint.open_proposal,
        owes_forge=checkpoint.owes_news,
        advice=advice_for(build, checkpoint, checkpoint.version),
        pull_request=checkpoint.forge.pull_url or None if checkpoint.forge else None,
        failure=checkpoint.setback if has_failed else None,
        best_work=str(build.best_work) if has_failed and build.best_work.is_dir() else None,
        tasks=[_task_outcome(build, checkpoint, key) for key in checkpoint.tasks],
        usage=checkpoint.usage,
        tokens=checkpoint.usage.total_tokens,
        seconds=checkpoint.seconds,
        judged=checkpoint.only_judges,
    )
    if verified := final_verification(build, checkpoint):
        results = build.accepted_results(checkpoint)
        if outcome.judged and not results:
            results = [build.result(checkpoint.current, checkpoint.tasks[checkpoint.current].attempt)]
        outcome.protected = list(
            {each.label: each for result in results for each in result.protected}.values()
        )
        outcome.survivors = [
            each for result in results if result.sabotage for each in result.sabotage.survivors
        ]
        outcome.second_look = verified.second_look
        outcome.doubts = [doubt for result in results for doubt in result.gates.doubts]
        if verdict := verdict_on(build, checkpoint):
            outcome.verdict = verdict
            outcome.report, outcome.markdown = _if_there(build.page), _if_there(build.markdown)
            outcome.failing_tests = _if_there(build.failing_tests) if verdict == "refuted" else None
        outcome.requirements, outcome.checks = verified.evidence, verified.gates.checks
        outcome.tests_passed = verified.gates.tests_passed
        runs = [verified.gates, *(result.gates for result in results)]
        outcome.flaky = list(dict.fromkeys(test for gates in runs for test in gates.flaky))
        outcome.project_checks, outcome.unguarded = verified.gates.project_checks, verified.unguarded
        if not has_failed:
            outcome.install, outcome.run, outcome.test = verified.install, verified.run, verified.test
        own = [task for task in outcome.tasks if build.task(task.key).version == verified.version]
        outcome.strength = total_strength([task.strength for task in own if task.strength])
    return outcome


def final_verification(build: Build, checkpoint: Checkpoint) -> Verification | None:
    """The evidence that a build ended on. A failed one has it only if the evidence itself fell short."""
    if checkpoint.state not in (State.DONE, State.FAILED):
        return None
    verified = build.verification(checkpoint.versions[-1].restores or checkpoint.version)
    if not verified or checkpoint.state is State.DONE or checkpoint.only_judges:
        return verified
    return None if verified.gates.failure or checkpoint.with_status("pending", "running") else verified


def verdict_on(build: Build, checkpoint: Checkpoint) -> Verdict | None:
    """None unless `hive verify` has come to one."""
    if not (checkpoint.only_judges and (verified := final_verification(build, checkpoint))):
        return None
    return (
        "verified" if checkpoint.state is State.DONE else "refuted" if _is_refuted(verified) else "unproved"
    )


def _if_there(path: Path) -> str | None:
    return str(path) if path.exists() else None


def _is_refuted(verified: Verification) -> bool:
    failure, look = verified.gates.failure, verified.second_look
    is_shown = (failure and failure.gate != "tester") or (look and look.findings)
    # An objection that no test bears out leaves the change unproved.
    return bool(is_shown) or any(entry.status == "unmet" and entry.tests for entry in verified.evidence)


def _task_outcome(build: Build, checkpoint: Checkpoint, key: str) -> TaskOutcome:
    task, progress = build.task(key), checkpoint.tasks[key]
    remarks, strength = [], None
    if progress.status == "accepted":
        review, result = build.review(key, progress.attempt), build.accepted_result(key, checkpoint)
        strength = result.strength
        if review.basis in ("override", "objection") or (review.basis == "default" and result.changes):
            remarks.append(review.reason)
        remarks += [english("the Coder says: {caveat}", caveat=caveat) for caveat in result.caveats]
        rulings = [
            ruling for number in range(1, result.attempt) for ruling in build.result(key, number).rulings
        ]
        for ruling in dict.fromkeys([*rulings, *(result.suite.rulings if result.suite else ())]):
            if ruling.ruling == "strike":
                remarks.append(english("{test} was struck: {reason}", test=ruling.test, reason=ruling.reason))
            elif ruling.ruling == "rewrite":
                remarks.append(
                    english(
                        "{test} was sent back to be rewritten: {reason}",
                        test=ruling.test,
                        reason=ruling.reason,
                    )
                )
    return TaskOutcome(
        key, task.title, task.role, progress.status, progress.attempt, task.depends_on, remarks, strength
    )
