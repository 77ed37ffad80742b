"""Running tests again, in other orders and under other hash seeds."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from hive.recipes.cases import TestRun
from hive.recipes.checkouts import Checkout
from hive.recipes.ecosystems import ecosystem
from hive.recipes.environments import Environments
from hive.recipes.runner import run_tests
from hive.workspace.trees import Tree

_LEAST_RUNS = 2


def repeated(
    environments: Environments,
    checkout: Checkout,
    tree: Tree,
    files: Collection[str] | None,
    seeds: Sequence[int],
) -> Iterator[tuple[int, TestRun]]:
    """A run for each seed, for as long as there is time. Seed 0 leaves everything as it usually is."""
    deadline = time.monotonic() + environments.settings.proof.seconds
    for count, seed in enumerate(seeds):
        if count >= _LEAST_RUNS and time.monotonic() > deadline:
            return
        envs = {
            part.label: (env := checkout.part_envs[part.label])
            | (ecosystem(part.ecosystem).reordering(env, seed) if seed else {})
            for part in environments.recipe.parts
        }
        environments.lay_out(checkout, tree)
        yield seed, run_tests(replace(checkout, part_envs=envs), environments.recipe, tree, only=files)


def made_unsteady(
    environments: Environments,
    tree: Tree,
    origin: Tree,
    tests: Sequence[str],
    files: Collection[str] | None,
    seed: int = 0,
) -> list[str]:
    """Of these old tests, which have each failed once: those that fail again with the change, and never without it."""
    if not (tests and (repeats := environments.settings.proof.repeats)):
        return []
    with environments.set_up(tree) as checkout:
        again = _failing(repeated(environments, checkout, tree, files, [seed] * repeats), tests)
    if not again:
        return []
    # With fewer tests to shuffle, Go and JUnit make another order of the same seed.
    seeds = range(seed, seed + 3 * repeats) if seed else [0] * 3 * repeats
    with environments.set_up_origin(origin) as checkout:
        anyway = _failing(repeated(environments, checkout, origin, files, seeds), again)
    return [test for test in again if test not in anyway]


def _failing(runs: Iterator[tuple[int, TestRun]], tests: Sequence[str]) -> list[str]:
    failed = set[str]()
    for _, run in runs:
        failed |= {case.id for case in run.cases if case.failed}
        if failed.issuperset(tests):
            break
    return [test for test in tests if test in failed]
