"""Old tests that no longer pass. Those that fail on the starting tree too, or only sometimes, do not block."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from hive.gates.dynamic.baseline import Baseline
from hive.gates.dynamic.repeats import made_unsteady
from hive.recipes.cases import Case, TestRun
from hive.recipes.environments import Environments
from hive.recipes.proof import unhurried
from hive.recipes.runner import run_tests
from hive.storage.records import ProtectedChange
from hive.workspace.trees import Tree

_MOST_FLAKY = 5  # more failures at once than this are no accident


@dataclass
class Regressions:
    broken: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    unsteady: list[str] = field(default_factory=list)  # those that only the change has made flaky
    old_failures: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # those that hold the broken ones


def regressions(
    environments: Environments,
    tree: Tree,
    origin: Tree,
    run: TestRun,
    baseline: Baseline,
    ran: Collection[str] | None,
    altered: Sequence[ProtectedChange] = (),
) -> Regressions:
    """`ran` are the files that the run was given, or None for the whole suite. A ruling answers for the `altered`."""
    file_of = {
        test: path for path, tests in baseline.listed.items() if ran is None or path in ran for test in tests
    }
    known = baseline.passing if ran is None else _of_whole_parts(environments, baseline.passing, ran)
    moved = _moved(run, baseline)

    def is_accounted_for(test: str) -> bool:
        return test in moved or _is_altered(test, file_of.get(test, ""), altered, run)

    found = Regressions([test for test in broken_tests(run, known) if not is_accounted_for(test)])
    doubtful = [test for test in broken_tests(run, list(file_of)) if not is_accounted_for(test)]
    were_failing = {
        _own_name(test) for test in baseline.failing if all(test != case.id for case in run.cases)
    }
    # A listing lacks the cases that a test makes as it runs.
    for case in run.cases if baseline.listed else ():
        if (
            case.failed
            and case.group
            and case.id not in baseline.failing
            and (not case.file or case.file in origin)
        ):
            file_of[case.id] = case.file
            doubtful.append(case.id)
    if doubtful := list(dict.fromkeys(doubtful)):
        before = _run(environments, origin, doubtful, file_of, is_origin=True)
        found.broken += _that_pass(before, doubtful)
        failing = {case.id for case in before.cases if case.failed} & {
            case.id for case in run.cases if case.failed
        }
        crashes = [case.id for case in run.load_errors]  # a listing cannot foresee that a Go package panics
        found.old_failures = [test for test in (*doubtful, *crashes) if test in failing]
        were_failing |= {
            _own_name(case.id) for case in before.cases if case.failed and case.id not in failing
        }
    old = {*baseline.passing, *file_of}
    found.old_failures += [
        c.id for c in run.cases if c.failed and c.id not in old and _own_name(c.id) in were_failing
    ]
    if environments.existing and found.broken and not run.load_errors:
        found.flaky = _flaky(environments, tree, origin, found.broken, file_of, is_whole=ran is None)
    found.broken = [test for test in found.broken if test not in found.flaky]
    files = {file_of.get(test, "") for test in found.flaky}
    found.unsteady = made_unsteady(
        environments, tree, origin, found.flaky, None if "" in files else sorted(files)
    )
    found.flaky = [test for test in found.flaky if test not in found.unsteady]
    found.files = sorted({file_of[test] for test in (*found.broken, *found.unsteady) if file_of.get(test)})
    return found


def broken_tests(run: TestRun, passing: Sequence[str]) -> list[str]:
    bad = {case.id for case in run.cases if not case.passed}
    present = {case.id for case in run.cases}
    # A parameter's id may hold a time or a random value. Then as many cases must be there as before.
    missing = Counter(map(_function, passing)) - Counter(map(_function, present))
    missing += Counter(map(_function, bad - set(passing)))
    return [test for test in passing if test in bad or (test not in present and _function(test) in missing)]


def _moved(run: TestRun, baseline: Baseline) -> set[str]:
    """Old tests that are gone from their place, and each pass in a new one."""
    old = [
        *baseline.passing,
        *baseline.failing,
        *(test for tests in baseline.listed.values() for test in tests),
    ]
    present = {case.id for case in run.cases}
    new = present.difference(old)
    arrived = Counter(_own_name(case.id) for case in run.cases if case.passed and case.id in new)
    gone = [test for test in old if test not in present and _own_name(test) in arrived]
    # Tests that were not run at all may share a name with one that moved.
    left = Counter((test.partition("::")[0], _own_name(test)) for test in gone)
    return {
        test for test in gone if left[test.partition("::")[0], _own_name(test)] <= arrived[_own_name(test)]
    }


def _own_name(test: str) -> str:
    """Without its file, class or module, and with its parameters."""
    head, bracket, parameters = test.partition("[")
    return re.split(r"::| > |(?<=\w)\.(?=\w+$)", head)[-1] + bracket + parameters


def _is_altered(test: str, file: str, altered: Sequence[ProtectedChange], run: TestRun) -> bool:
    """An altered test may be gone or skipped, but it may not fail."""
    if not altered or any(case.id == test and case.failed for case in run.cases):
        return False
    group, _, name = test.partition("::")
    case = Case(group, name, True, file=file)
    return any(
        case.belongs_to(change.path, change.name)
        or _own_name(test).startswith((f"{change.name}/", f"{change.name}("))
        # Parameters may come from a table or a file, and a title from a loop.
        or (
            change.what != "added"
            and case.belongs_to(change.path, case.test)
            and ("[" in name or not change.name)
        )
        for change in altered
    )


def _of_whole_parts(environments: Environments, passing: Sequence[str], ran: Collection[str]) -> list[str]:
    """Results are known from the start only in parts that had to be run whole. Those that ran now count."""
    folders = [
        part.folder
        for part in environments.recipe.parts
        if not part.test_some and (part.is_weak or any(map(part.is_test, ran)))
    ]
    return [test for test in passing if any(not folder or test.startswith(folder) for folder in folders)]


def _that_pass(run: TestRun, tests: Sequence[str]) -> list[str]:
    """Where the run cannot be believed, every test keeps the benefit of the doubt."""
    present = {case.id: case.passed for case in run.cases}
    functions = {_function(case.id) for case in run.cases if case.passed and case.id not in tests}
    return [
        test
        for test in tests
        if run.problem or present.get(test, "[" in test and _function(test) in functions)
    ]


def _flaky(
    environments: Environments,
    tree: Tree,
    origin: Tree,
    broken: list[str],
    file_of: dict[str, str],
    *,
    is_whole: bool,
) -> list[str]:
    """Those that pass on a second run, or that now fail without the change too, as timed tests do under load."""
    are_few, were_listed = len(broken) <= _MOST_FLAKY, all(test in file_of for test in broken)
    if not (are_few or (were_listed and is_whole)):
        return []
    if were_listed:
        alone = broken_tests(_run(environments, tree, broken, file_of), broken)
        if alone or not is_whole:
            return [test for test in broken if are_few and test not in alone]
    # A test that fails only among the others may be disturbed by the change, so it has to pass among them.
    still = broken_tests(_run(environments, tree, broken, {}), broken) if are_few else broken
    failing = (
        {case.id for case in _run(environments, origin, broken, {}, is_origin=True).cases if not case.passed}
        if still
        else set()
    )
    return [test for test in broken if test in failing or test not in still]


def _run(
    environments: Environments,
    tree: Tree,
    tests: Sequence[str],
    file_of: dict[str, str],
    *,
    is_origin: bool = False,
) -> TestRun:
    """These tests, or the whole suite if one's file is not known."""
    files = {file_of.get(test, "") for test in tests}
    only, names = (None, ()) if "" in files else (sorted(files), tests)
    with environments.set_up_origin(tree) if is_origin else environments.set_up(tree) as checkout:
        return run_tests(unhurried(environments, checkout), environments.recipe, tree, only=only, tests=names)


def _function(test: str) -> str:
    return test.partition("[")[0]
