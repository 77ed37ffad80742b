"""The steps that write a task's code and put it before the gates."""

import posixpath
import shlex
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from hive.attempts.spec import Attempt
from hive.attempts.upkeep import Upkeep, locked_and_formatted
from hive.engines.builtin import Assignment, Draft
from hive.gates.candidate import Candidate, Submission
from hive.gates.order import describe, install_failure, run_checks
from hive.gates.static.scope import Scope, Work
from hive.storage.records import AttemptResult, GateResult, Suite
from hive.workspace.trees import Tree


def code_and_gate(attempt: Attempt, suite: Suite | None) -> AttemptResult:
    task, assembler = attempt.task, attempt.assembler
    start = attempt.base.overlay({task.tests: suite.entry} if suite else {})
    scope = _scope(attempt, start)
    draft = _write(attempt, scope)
    work = scope.judge(draft.tree)
    work.violations[:0] = draft.refusals
    tree = assembler.with_commands(assembler.with_packages(start.overlay(work.changes), work.packages))
    upkeep = Upkeep() if work.violations else locked_and_formatted(attempt, tree)
    tree, by_code = tree.overlay(upkeep.changes), dict(upkeep.changes)
    if suite and (entry := by_code.pop(suite.path, None)):
        suite = structs.replace(suite, entry=entry)
    work.changes.update(attempt.declared | work.changes | by_code)

    def gate() -> GateResult:
        return install_failure(upkeep.error) if upkeep.error else run_gates(attempt, tree, work, suite)

    return AttemptResult(
        task=task.key,
        attempt=attempt.spec.number,
        base=attempt.base.sha,
        tree=tree.sha,
        changes=work.changes,
        packages=assembler.named(task.packages, task.dev_packages) | work.packages,
        alters_shared=any(path in start or path not in task.files for path in work.changes),
        suite=suite,
        engine=draft.engine,
        gates=attempt.once("gates", GateResult, gate, describe),
    )


def run_gates(attempt: Attempt, tree: Tree, work: Work, suite: Suite | None) -> GateResult:
    context, task, required = attempt.context, attempt.task, attempt.spec.required
    start = attempt.base.overlay({suite.path: suite.entry} if suite else {})
    # A scaffold cannot be packaged yet: it names files that are still to come.
    is_whole_stack = context.recipe.is_stack and not required.unfinished
    repackaged = is_whole_stack and any(path in context.stack.manifests for path in work.changes)
    tests = {**required.tests, **({suite.path: suite.names} if suite else {})}
    required = replace(required, tests=tests, own=task.tests, fresh=repackaged)
    # A tidy-up may rightly find nothing to do.
    tidies = not context.roles[task.role].tests and all(path in attempt.base for path in task.files)
    submission = Submission(task, work, may_be_empty=tidies or bool(suite and suite.satisfied))
    origin = attempt.assembler.origin
    return run_checks(
        Candidate(attempt.environments, tree, origin, required, start, context.words.text, submission)
    )


def _scope(attempt: Attempt, start: Tree) -> Scope:
    """A script that a check of the user's runs is part of that check, unless it is the task's to write."""
    context, task, origin, words = attempt.context, attempt.task, attempt.assembler.origin, list[str]()
    for command in attempt.spec.required.checks.commands:
        with suppress(ValueError):
            words += shlex.split(command)
    words += [posixpath.normpath(posixpath.join(context.focus, word)) for word in words]
    scripts = {word for word in words if word in origin and word not in task.files}
    scripts |= {"Makefile"} if "make" in words and "Makefile" in start else set()
    created = {path for path in attempt.assembler.start.entries if path not in origin}
    return Scope(task, context.recipe, start, attempt.spec.owners, frozenset(scripts), frozenset(created))


def _write(attempt: Attempt, scope: Scope) -> Draft:
    spec, task, carried = attempt.spec, attempt.task, _carried(attempt, scope.base)
    only_verifies = not task.files and not attempt.context.roles[task.role].tests
    if spec.is_amending or only_verifies:
        return Draft(carried, [], spec.previous.engine if spec.previous else "")
    run, shows_commands = (
        spec.required.launch.command if spec.required.launch else "",
        bool(spec.required.checks.sessions),
    )
    return attempt.engines.write(
        attempt, Assignment(carried, scope.refusal, spec.neighbours, spec.feedback, run, shows_commands)
    )


def _carried(attempt: Attempt, start: Tree) -> Tree:
    """A retry mends the last attempt's code, unless the role's policy is to sample afresh."""
    previous, policy = attempt.spec.previous, attempt.context.policies[attempt.task.role]
    if not previous or (policy.resamples and not attempt.spec.is_amending):
        return start
    # Where other work has reached a file since, that work stands.
    touched = attempt.base.changes_since(start.store.tree(previous.base))
    kept = {path: entry for path, entry in previous.changes.items() if path not in touched}
    failure = previous.gates.failure
    packages = {} if failure and failure.gate == "install" else previous.packages
    return attempt.assembler.with_packages(start.overlay(kept), packages)
