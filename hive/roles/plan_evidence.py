"""What a planned task has in place of new tests that fail first: old ones to mend, checks to clear, or a subject."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from hive.repo.paths import named_in
from hive.roles.context import RoleContext
from hive.roles.plan_basis import PlanBasis
from hive.roles.replies.objects import InvalidReply
from hive.storage.records import Brief, PlannedTask


def settle_evidence(
    tasks: Sequence[PlannedTask], written: Sequence[dict[str, Any]], basis: PlanBasis, context: RoleContext
) -> None:
    """`written` holds each task as the Planner gave it. Where that is silent, the request decides."""
    words, failing, findings = context.words.text, basis.diagnosis.failing, basis.diagnosis.findings
    mended = {test for task in basis.accepted for test in task.mends}
    named = [test for test, (file, _) in failing.items() if _name(test) in words or (file and file in words)]
    for task, fields in zip(tasks, written, strict=True):
        chosen = [
            test
            for test in failing
            if any(_means(each, test, failing[test][0]) for each in fields.get("mends", []))
        ]
        if "mends" not in fields:
            chosen = [test for test in named or failing if task.tests and failing[test][0] == task.tests]
            task.tests = "" if chosen else task.tests
        task.mends = {test: failing[test][0] for test in chosen if test not in mended}
        task.clears = {name: findings[name] for name in findings if name in fields.get("clears", [])}
        if context.brief and context.brief.kind == "tests" and task.tests:
            _choose_subject(task, basis, context)
    last = next((task for task in reversed(tasks) if task.files), None)
    if (
        last
        and not last.tests
        and not any(task.mends or "mends" in fields for task, fields in zip(tasks, written, strict=True))
    ):
        last.mends = {test: failing[test][0] for test in named or failing if test not in mended}
    is_clean_up = context.brief and context.brief.kind in ("chore", "fix", "refactor", "")
    if (
        last
        and is_clean_up
        and not any("clears" in fields for fields in written)
        and not named_in(words, basis.tree.entries)
    ):
        last.clears = {
            name: findings[name] for name in findings if name.split()[-1] in words.lower()
        } or findings


def has_own_evidence(task: PlannedTask, requirement: int) -> bool:
    return bool(task.tests or task.mends or task.clears) or any(
        each.requirement == requirement for each in task.proofs
    )


def needs_no_test(brief: Brief | None, task: PlannedTask, requirement: int) -> bool:
    has_command = any(each.requirement == requirement for each in task.proofs)
    return bool((brief and brief.settled_as(requirement)) or has_command or task.mends or task.clears)


def _choose_subject(task: PlannedTask, basis: PlanBasis, context: RoleContext) -> None:
    """The code under test is to be read and sabotaged, not changed."""
    tree, is_source = basis.tree, context.recipe.is_source
    if other := next(filter(context.recipe.is_test, task.files), None):
        raise InvalidReply(f"Task {task.id}: a task has one test file, so give {other} a task of its own.")
    stem = PurePosixPath(task.tests).name.lower()
    alike = (
        path for path in tree.entries if len(name := PurePosixPath(path).stem.lower()) > 2 and name in stem
    )
    for paths in (task.files, named_in(context.words.text, tree.entries), task.read, alike):
        if subject := [path for path in paths if path in tree and is_source(path)]:
            task.subject, task.read = subject, list(dict.fromkeys([*subject, *task.read]))
            task.files = [path for path in task.files if path not in subject]
            return
    raise InvalidReply(f"Task {task.id}: list the code that is to be tested in `files`.")


def _name(test: str) -> str:
    return test.partition("[")[0].rpartition("::")[2]


def _means(written: str, test: str, file: str) -> bool:
    return written in (test, test.lstrip(":"), file) or _name(written) == _name(test)
