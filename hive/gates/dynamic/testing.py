"""Which tests a tree has to run, and how long they may take."""

from collections.abc import Collection
from dataclasses import replace

from hive.errors import Stopped
from hive.gates.dynamic.baseline import Baseline
from hive.gates.dynamic.nearby import nearby_tests
from hive.i18n import english
from hive.recipes.cases import TestRun
from hive.recipes.checkouts import Checkout
from hive.recipes.environments import Environments
from hive.recipes.proof import unhurried
from hive.recipes.runner import run_tests
from hive.workspace.trees import Tree

_MARGIN = 3  # over the longest silence that the project's own commands have shown


def with_patience(environments: Environments, checkout: Checkout, silence: float) -> Checkout:
    patience = max(checkout.patience, _MARGIN * silence)
    # Only a new project's few tests are known to be short.
    return replace(
        checkout,
        patience=patience,
        limit=environments.settings.sandbox.max_seconds if environments.existing else checkout.limit,
    )


def selection(
    environments: Environments,
    tree: Tree,
    origin: Tree,
    baseline: Baseline,
    required: Collection[str],
    *,
    whole: bool,
) -> list[str] | None:
    """The test files to run, or None for the whole suite."""
    recipe = environments.recipe
    if recipe.is_stack or (whole and not baseline.broken):
        return None
    if whole:
        sound = (part for part in recipe.parts if part.label not in baseline.broken)
        return [
            *required,
            *baseline.listed,
            *(path for part in sound for path in recipe.test_files(part, tree.entries)),
        ]
    return [*required, *nearby_tests(recipe, tree, tree.changes_since(origin), baseline.listed)]


def run_selection(
    environments: Environments,
    checkout: Checkout,
    tree: Tree,
    origin: Tree,
    only: list[str] | None,
    required: Collection[str],
    canary_file: str,
) -> tuple[TestRun, list[str]]:
    """The run, and a note on each required file that the project's own command passes over."""
    checkout = (
        unhurried(environments, checkout) if only is None and not environments.recipe.is_stack else checkout
    )
    run = run_tests(checkout, environments.recipe, tree, canary_file, only)
    old = None if only is None else [path for path in only if path in origin]
    if run.timed_out and environments.existing and not environments.recipe.is_stack and old != []:
        patient = with_patience(environments, checkout, _silence_at_the_start(environments, origin, old))
        if patient.patience > checkout.patience:
            environments.lay_out(checkout := patient, tree)
            run = run_tests(checkout, environments.recipe, tree, canary_file, only)
    if run.problem or run.load_errors or only is not None or not run.names_files:
        return run, []
    seen = {case.file for case in run.cases}
    missed = [
        path for path in required if path not in seen and environments.recipe.part_for([path]).test_some
    ]
    for path in missed:
        environments.lay_out(checkout, tree)
        run += run_tests(checkout, environments.recipe, tree, path, [path])
    return run, [english("The project's own test command does not run {path}.", path=path) for path in missed]


def _silence_at_the_start(environments: Environments, origin: Tree, only: list[str] | None) -> float:
    with environments.set_up_origin(origin) as checkout:
        run = run_tests(unhurried(environments, checkout), environments.recipe, origin, only=only)
    if run.timed_out:
        raise Stopped(
            english(
                "The old tests do not end, even without the change. If they are only slow, raise "
                "sandbox.test_seconds in hive.json, then run `hive resume`.\n{output}",
                output=f"{run.problem}\n{run.output[-1000:]}",
            )
        )
    return run.longest_silence
