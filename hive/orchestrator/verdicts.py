"""Verdicts, and all retry policy. These are pure functions: no model has a say here."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hive.builds.checkpoint import Checkpoint
from hive.i18n import english
from hive.roles.replies.objects import reason_to_give_up
from hive.roles.small.policy import policy_for
from hive.storage.records import AttemptResult, GateResult, Issue, PlannedTask, Review
from hive.text import one_line


@dataclass(frozen=True)
class Allowance:
    """What a task may still be given, once its latest attempt has ended."""

    retry: bool
    replan: bool
    dispute: bool = False
    resamples: bool = False  # each attempt is a fresh try, not a repair


def allowance_of(checkpoint: Checkpoint, task: PlannedTask, earlier: Sequence[AttemptResult]) -> Allowance:
    """The attempt after a dispute only runs the amended tests, and so is free."""
    limits, policy = checkpoint.limits, policy_for(is_small=checkpoint.is_small(task.role))
    retries = sum(not each.amendments for each in earlier)
    return Allowance(
        retry=retries < policy.retries(limits) and not checkpoint.only_judges,
        replan=checkpoint.replans < most_replans(checkpoint),
        dispute=checkpoint.tasks[task.key].disputes < limits.max_disputes,
        resamples=policy.resamples,
    )


def most_replans(checkpoint: Checkpoint) -> int:
    policy = policy_for(is_small=checkpoint.is_small("planner"))
    return 0 if checkpoint.only_judges else policy.replans(checkpoint.limits)


def why_no_retry(basis: str, attempts: Sequence[AttemptResult], allowance: Allowance) -> str:
    """Empty if the task gets another attempt after a review on this basis."""
    if basis == "dispute":
        return ""
    if basis != "merge" and not allowance.resamples and _is_repeating(attempts):
        return english("the same failure repeats")
    return "" if allowance.retry else english("no attempt is left")


def judge(task: PlannedTask, attempts: Sequence[AttemptResult], allowance: Allowance) -> Review:
    """The verdict on the last of these attempts."""
    result, failure = attempts[-1], attempts[-1].gates.failure
    review = Review(task=task.key, attempt=result.attempt, verdict="minor", basis="gates", reason="")
    can_retry = not why_no_retry(review.basis, attempts, allowance)
    if failure:
        review.reason, review.feedback = failure.summary, f"{failure.summary}\n{failure.detail}".strip()
        if changed := result.amendments:
            review.basis = "dispute"
            review.reason = "; ".join(f"{r.test}: {r.ruling} ({one_line(r.reason, 120)})" for r in changed)
            return review
        for ruling in result.rulings:
            review.feedback += f"\n{ruling.test} was reviewed, and is right. {ruling.reason}".rstrip()
        if reason := reason_to_give_up(result.remarks):
            review.verdict, review.reason = "fatal", english("The Coder gave up: {reason}", reason=reason)
            review.feedback = f"{review.reason}\n{review.feedback}"
        if failure.gate == "plan" or not (task.files or task.tests):
            review.verdict = "fatal"  # nothing that this task may write would mend it
        return review if can_retry else _best_green(review, task, attempts)

    opinion, issues = result.opinion, grounded_issues(task, result)
    if not opinion:
        return _passed(
            review, "default", english("passed by default: the gates are green, and no valid review came")
        )
    if opinion.verdict == "pass":
        return _passed(review, "reviewer", english("the gates are green and the Reviewer passed it"))
    if not issues:
        return _passed(
            review, "override", english("passed over an objection that cites no planned file or requirement")
        )
    review.basis, review.reason = "reviewer", _objection(issues)
    review.feedback = "The tests pass, but the Reviewer objects:\n" + "\n".join(
        f"- {issue.file}: {issue.message}" for issue in issues
    )
    if opinion.verdict == "fatal" and allowance.replan:
        review.verdict = "fatal"
        return review
    can_mend = can_retry and opinion.verdict == "minor" and not allowance.resamples
    return review if can_mend else _best_green(review, task, attempts)


def after_clash(review: Review, paths: Sequence[str], other: str) -> Review:
    """Another task has written the same files since the attempt began."""
    reason = english("{path} was also written by {task}", path=paths[0], task=other)
    feedback = f"Another task wrote {', '.join(paths)} meanwhile. Build on the file as it is now."
    return replace(review, verdict="minor", basis="merge", reason=reason, feedback=feedback, accepted=0)


def after_merge(review: Review, gates: GateResult, kept_checks: Collection[str]) -> Review:
    """`gates` judged the attempt together with the work that was accepted while it ran."""
    if not (failure := gates.failure):
        return review
    review = replace(
        review, basis="merge", feedback=f"{failure.summary}\n{failure.detail}".strip(), accepted=0
    )
    if failure.gate in ("user", "launch") and all(gates.checks.get(label, True) for label in kept_checks):
        # As the last task, it now has to make the whole work. It gets everyone's files to do so.
        return replace(review, verdict="minor", reason=failure.summary)
    reason = english("the merge breaks accepted work: {summary}", summary=failure.summary)
    return replace(review, verdict="fatal", reason=reason)


def _is_repeating(attempts: Sequence[AttemptResult]) -> bool:
    """The same code has come back, or three different tries have failed in the very same way."""
    last, earlier = attempts[-1], attempts[:-1]
    same_failure = [other for other in earlier if other.gates.failure == last.gates.failure]
    return any(other.tree == last.tree for other in same_failure) or (
        bool(last.gates.failure) and len(same_failure) >= 2
    )


def grounded_issues(task: PlannedTask, result: AttemptResult) -> list[Issue]:
    """The objections that cite a planned or changed file, or one of the task's requirements."""

    files = {*task.files, *result.all_changes}

    def is_grounded(issue: Issue) -> bool:
        file = issue.file if issue.file in files else re.sub(r"^(\./|[ab]/)|:\d+(-\d+)?$", "", issue.file)
        numbers = {int(number) for number in re.findall(r"(?i)requirement #?(\d{1,4})\b", issue.message)}
        in_message = not issue.file and any(path in issue.message for path in task.files)
        return file in files or in_message or bool({issue.requirement, *numbers} & set(task.requirements))

    return list(filter(is_grounded, result.opinion.issues)) if result.opinion else []


def contested_requirements(task: PlannedTask, result: AttemptResult) -> set[int]:
    """Those that an open objection is about. One that names none is about them all."""
    if not (
        result.opinion and result.opinion.verdict != "pass" and (issues := grounded_issues(task, result))
    ):
        return set()
    named, own = {issue.requirement for issue in issues}, set(task.requirements)
    return own & named if named <= own else own


def disowned_requirements(task: PlannedTask, result: AttemptResult) -> set[int]:
    """Those that a fatal objection leaves unproved, where there was no replan left to answer it."""
    is_fatal = result.opinion and result.opinion.verdict == "fatal"
    return contested_requirements(task, result) if is_fatal else set()


def _best_green(review: Review, task: PlannedTask, attempts: Sequence[AttemptResult]) -> Review:
    green = [each for each in attempts if not each.gates.failure and each.base == attempts[-1].base]
    if not green:
        return review
    best = min(
        reversed(green),
        key=lambda each: (len(disowned_requirements(task, each)), len(grounded_issues(task, each))),
    )
    reason = english(
        "passed with an open objection: {objection}", objection=_objection(grounded_issues(task, best))
    )
    review = _passed(review, "objection", reason)
    review.accepted = best.attempt
    return review


def _passed(review: Review, basis: str, reason: str) -> Review:
    return replace(review, verdict="pass", basis=basis, reason=reason, accepted=review.attempt)


def _objection(issues: Sequence[Issue]) -> str:
    return "; ".join(one_line(f"{issue.file}: {issue.message}".strip(": "), 200) for issue in issues[:3])
