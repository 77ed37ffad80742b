"""From gates and an opinion to a verdict. These are pure functions: no model has a say here."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from hive.i18n import tr
from hive.storage.records import AttemptResult, Issue, PlannedTask, Review
from hive.text import one_line


def judge(
    task: PlannedTask,
    attempts: Sequence[AttemptResult],
    *,
    attempts_left: bool,
    replans_left: bool,
    sampling: bool = False,
) -> Review:
    """The verdict on the last of these attempts. When `sampling`, each is a fresh try, not a repair."""
    result, failure = attempts[-1], attempts[-1].gates.failure
    review = Review(task=task.key, attempt=result.attempt, verdict="minor", basis="gates", reason="")
    can_retry = attempts_left and (sampling or not is_repeating(attempts))
    if failure:
        review.reason, review.feedback = failure.summary, f"{failure.summary}\n{failure.detail}".strip()
        if changed := [ruling for ruling in result.rulings if ruling.ruling != "stands"]:
            review.basis = "dispute"
            review.reason = "; ".join(f"{r.test}: {r.ruling} ({one_line(r.reason, 120)})" for r in changed)
            return review
        for ruling in result.rulings:
            review.feedback += f"\n{ruling.test} was reviewed, and is right. {ruling.reason}".rstrip()
        if failure.gate == "plan" or not (task.files or task.tests):
            review.verdict = "fatal"  # nothing that this task may write would mend it
        return review if can_retry else _best_green(review, task, attempts)

    opinion, issues = result.opinion, grounded_issues(task, result)
    if not opinion:
        return _passed(
            review, "default", tr("passed by default: the gates are green, and no valid review came")
        )
    if opinion.verdict == "pass":
        return _passed(review, "reviewer", tr("the gates are green and the Reviewer passed it"))
    if not issues:
        return _passed(
            review, "override", tr("passed over an objection that cites no planned file or requirement")
        )
    review.basis, review.reason = "reviewer", _objection(issues)
    review.feedback = "The tests pass, but the Reviewer objects:\n" + "\n".join(
        f"- {issue.file}: {issue.message}" for issue in issues
    )
    if opinion.verdict == "fatal" and replans_left:
        review.verdict = "fatal"
        return review
    can_mend = can_retry and opinion.verdict == "minor" and not sampling
    return review if can_mend else _best_green(review, task, attempts)


def is_repeating(attempts: Sequence[AttemptResult]) -> bool:
    """The same code has come back, or three different tries have failed in the very same way."""
    last, earlier = attempts[-1], attempts[:-1]
    same_failure = [other for other in earlier if other.gates.failure == last.gates.failure]
    return any(other.tree == last.tree for other in same_failure) or (
        bool(last.gates.failure) and len(same_failure) >= 2
    )


def grounded_issues(task: PlannedTask, result: AttemptResult) -> list[Issue]:
    """The objections that cite a planned file or one of the task's requirements."""

    def is_grounded(issue: Issue) -> bool:
        file = (
            re.sub(r"^(\./|[ab]/)|:\d+(-\d+)?$", "", issue.file)
            if issue.file not in task.files
            else issue.file
        )
        numbers = {int(number) for number in re.findall(r"(?i)requirement #?(\d{1,4})\b", issue.message)}
        in_message = not issue.file and any(path in issue.message for path in task.files)
        return (
            file in task.files or in_message or bool({issue.requirement, *numbers} & set(task.requirements))
        )

    return list(filter(is_grounded, result.opinion.issues)) if result.opinion else []


def disowned_requirements(task: PlannedTask, result: AttemptResult) -> set[int]:
    """Those that a fatal objection leaves unverified, where there was no replan left to answer it."""
    if not (
        result.opinion and result.opinion.verdict == "fatal" and (issues := grounded_issues(task, result))
    ):
        return set()
    return {
        number for number in task.requirements if any(issue.requirement == number for issue in issues)
    } or set(task.requirements)


def _best_green(review: Review, task: PlannedTask, attempts: Sequence[AttemptResult]) -> Review:
    green = [each for each in attempts if not each.gates.failure and each.base == attempts[-1].base]
    if not green:
        return review
    best = min(
        reversed(green),
        key=lambda each: (len(disowned_requirements(task, each)), len(grounded_issues(task, each))),
    )
    reason = tr(
        "passed with an open objection: {objection}", objection=_objection(grounded_issues(task, best))
    )
    review = _passed(review, "objection", reason)
    review.accepted = best.attempt
    return review


def _passed(review: Review, basis: str, reason: str) -> Review:
    return replace(review, verdict="pass", basis=basis, reason=reason, accepted=review.attempt)


def _objection(issues: Sequence[Issue]) -> str:
    return "; ".join(one_line(f"{issue.file}: {issue.message}".strip(": "), 200) for issue in issues[:3])
