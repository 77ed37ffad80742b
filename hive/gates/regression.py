"""Tests that passed at the start must still pass, unless they turn out to be flaky."""

from collections import Counter
from collections.abc import Sequence

from hive.recipes.environments import Lab
from hive.recipes.runner import TestRun, run_tests
from hive.workspace.trees import Tree

_MOST_FLAKY = 5  # more failures at once than this are no accident


def broken_tests(run: TestRun, passing: Sequence[str]) -> list[str]:
    bad = {case.id for case in run.cases if not case.passed}
    present = {case.id for case in run.cases}
    # A parameter's id may hold a time or a random value. Then as many cases must pass as before.
    missing = Counter(map(_function, passing)) - Counter(map(_function, present - bad))
    return [test for test in passing if test in bad or (test not in present and _function(test) in missing)]


def flaky_tests(lab: Lab, tree: Tree, origin: Tree, broken: Sequence[str]) -> list[str]:
    """Those that pass on a second run, or that now fail without the change too, as timed tests do under load."""
    if not (lab.existing and 0 < len(broken) <= _MOST_FLAKY):
        return []
    flaky = set(broken) - set(broken_tests(_run(lab, tree), broken))
    if len(flaky) < len(broken):
        flaky |= {case.id for case in _run(lab, origin).cases if not case.passed}
    return [test for test in broken if test in flaky]


def _run(lab: Lab, tree: Tree) -> TestRun:
    with lab.site(tree) as site:
        return run_tests(site, lab.stack, tree)


def _function(test: str) -> str:
    return test.partition("[")[0]
