"""The steps that write a task's code and put it before the gates."""

import posixpath
import shlex
from contextlib import suppress
from dataclasses import replace
from functools import partial

from msgspec import structs

from hive.attempts.spec import Attempt
from hive.attempts.upkeep import Upkeep, locked_and_formatted, with_more_packages
from hive.engines.builtin import Assignment, Draft
from hive.gates.candidate import Candidate, Submission
from hive.gates.order import describe, install_failure, run_checks
from hive.gates.static.scope import Scope, Work
from hive.i18n import english
from hive.repo.instructions import instruction_files
from hive.roles.replies.remarks import caveats_in
from hive.storage.records import AttemptResult, Failure, GateResult, ProtectedChange, Suite
from hive.text import clip
from hive.workspace.trees import Tree

_RUN_THE_TESTS = ("tests", "accepted", "regression", "luck", "user")


def code_and_gate(attempt: Attempt, suite: Suite | None) -> AttemptResult:
    return submit(attempt, suite, _write(attempt, suite))


def submit(attempt: Attempt, suite: Suite | None, draft: Draft) -> AttemptResult:
    task, assembler, spec = attempt.task, attempt.assembler, attempt.spec
    scope = _scope(attempt, suite)
    work = scope.judge(draft.tree, suite.names if suite else ())
    work.violations[:0] = draft.refusals
    work.protected.extend(_changes_to_the_judge(attempt, work) if spec.head else ())
    tree = assembler.with_commands(assembler.with_packages(scope.base.overlay(work.changes), work.packages))
    upkeep = Upkeep() if work.violations else locked_and_formatted(attempt, tree, suite)
    tree, by_code = tree.overlay(upkeep.changes), dict(upkeep.changes)
    if suite:
        tidied = suite.files | {
            path: by_code.pop(path) for path in suite.files.keys() - work.changes & by_code.keys()
        }
        suite = structs.replace(suite, entry=tidied.pop(suite.path), support=tidied)
    work.changes.update(attempt.declared | work.changes | by_code)

    def gate() -> GateResult:
        if upkeep.error:
            return install_failure(upkeep.error)
        # The same code is not tried again until it is lucky.
        for earlier in spec.history if not work.violations else ():
            if (
                earlier.tree == tree.sha
                and earlier.gates.failure
                and earlier.gates.failure.gate in _RUN_THE_TESTS
            ):
                return earlier.gates
        return run_gates(attempt, tree, work, suite)

    gates, remarks = attempt.once("gates", GateResult, gate, describe), clip(draft.remarks, 3000)
    if draft.unfinished and gates.failure and gates.failure.gate == "work":
        gates = GateResult(
            Failure("work", english("The Coder ran out of turns before it had done the work."))
        )
    return AttemptResult(
        task=task.key,
        attempt=spec.number,
        base=attempt.base.sha,
        tree=tree.sha,
        changes=work.changes,
        packages=assembler.named(task.packages, task.dev_packages) | work.packages,
        alters_shared=any(path in scope.base or path not in task.files for path in work.changes),
        suite=suite,
        engine=draft.engine,
        gates=gates,
        protected=work.protected,
        remarks=remarks,
        notes="\n".join(draft.unfinished[-60:]),
        caveats=caveats_in(remarks),
    )


def carried_over(attempt: Attempt, result: AttemptResult, suite: Suite | None) -> Tree:
    """An earlier result's code, on today's base and with these tests."""
    store, start = attempt.base.store, attempt.base.overlay(suite.files if suite else {})
    # Where other work has reached a file since, that work stands.
    touched = attempt.base.changes_since(store.tree(result.base)).keys() | (suite.support if suite else ())
    kept = {path: entry for path, entry in result.changes.items() if path not in touched}
    if suite and result.suite and (own := kept.get(suite.path)) and suite.entry != result.suite.entry:
        kept[suite.path] = store.merged(result.suite.entry, suite.entry, own)
    failure = result.gates.failure
    packages = {} if failure and failure.gate == "install" else result.packages
    return attempt.assembler.with_packages(start.overlay(kept), packages)


def run_gates(attempt: Attempt, tree: Tree, work: Work, suite: Suite | None) -> GateResult:
    context, task, required = attempt.context, attempt.task, attempt.spec.required
    start = attempt.base.overlay(suite.files if suite else {})
    # A scaffold cannot be packaged yet: it names files that are still to come.
    is_whole_stack = context.recipe.is_stack and not required.unfinished
    repackaged = is_whole_stack and any(path in context.stack.manifests for path in work.changes)
    required = replace(required.with_task(task, suite), fresh=repackaged)
    required = replace(required, own=suite.path, own_tests=suite.names) if suite else required
    # A tidy-up may rightly find nothing to do.
    tidies = not context.roles[task.role].tests and all(path in attempt.base for path in task.files)
    submission = Submission(
        task,
        work,
        may_be_empty=tidies or (suite.satisfied if suite else bool(task.given)),
        has_sound_reviewer=context.policies["reviewer"].objects_soundly,
    )
    origin = attempt.assembler.origin
    return run_checks(
        Candidate(attempt.environments, tree, origin, required, start, context.words.text, submission)
    )


def _check_scripts(attempt: Attempt) -> set[str]:
    """A script that a check of the user's runs is part of that check."""
    context, origin, words = attempt.context, attempt.assembler.origin, list[str]()
    for command in attempt.spec.required.checks.commands:
        with suppress(ValueError):
            words += shlex.split(command)
    words += [posixpath.normpath(posixpath.join(context.focus, word)) for word in words]
    return {word for word in words if word in origin} | (
        {"Makefile"} if "make" in words and "Makefile" in origin else set()
    )


def _scope(attempt: Attempt, suite: Suite | None) -> Scope:
    task, assembler = attempt.task, attempt.assembler
    return Scope(
        task,
        attempt.context.recipe,
        attempt.base.overlay(suite.files if suite else {}),
        attempt.spec.owners,
        checked_files=frozenset(
            _check_scripts(attempt).difference(
                task.files if attempt.spec.head else set(task.files) - {"Makefile"}
            )
        ),
        created=frozenset(path for path in assembler.start.entries if path not in assembler.origin),
        testers_files=[path for path in suite.support if path not in task.files] if suite else (),
        is_clean_up=bool(task.clears) or assembler.brief.kind == "chore",
    )


def _changes_to_the_judge(attempt: Attempt, work: Work) -> list[ProtectedChange]:
    """Someone else's change does not choose its own recipe, instructions or checks."""
    origin, head = attempt.assembler.origin, attempt.base.store.tree(attempt.spec.head)
    changed = head.changes_since(origin)
    judges = _check_scripts(attempt).union(*(instruction_files(tree, changed) for tree in (origin, head)))
    flagged = {change.path for change in work.protected}
    return [
        ProtectedChange(path, "", "changed")
        for path in changed
        if (path in judges or _is_hives(path)) and path not in flagged
    ]


def _is_hives(path: str) -> bool:
    return ".hive" in path.lower().split("/")


def _write(attempt: Attempt, suite: Suite | None) -> Draft:
    spec, task, previous, scope = attempt.spec, attempt.task, attempt.spec.previous, _scope(attempt, suite)
    if spec.head:
        given = attempt.base.store.tree(spec.head).changes_since(attempt.assembler.origin)
        return Draft(scope.base.overlay({path: given[path] for path in given if not _is_hives(path)}), [], "")
    if task.given and not suite:
        return Draft(scope.base, [], "")  # every finding was struck
    # A retry mends the last attempt's code, unless the role's policy is to sample afresh.
    goes_on = previous and (spec.is_amending or not attempt.context.policies[task.role].resamples)
    start = carried_over(attempt, previous, suite) if previous and goes_on else scope.base
    only_verifies = not task.files and (bool(task.subject) or not attempt.context.roles[task.role].tests)
    if spec.is_amending or only_verifies:
        return Draft(start, [], previous.engine if previous else "", previous.remarks if previous else "")
    assignment = Assignment(
        start,
        scope.refusal,
        spec.neighbours,
        spec.feedback,
        run=spec.required.launch.command if spec.required.launch else "",
        shows_commands=bool(spec.required.checks.sessions),
        notes=f"{previous.remarks}\n{previous.notes}".strip() if previous else "",
        head=scope.base,
        declare=partial(with_more_packages, attempt),
    )
    return attempt.engines.write(attempt, assignment)
