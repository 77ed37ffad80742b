"""Which tests a tree has to run, and how long they may take."""

from collections.abc import Collection
from dataclasses import replace

from hive.errors import Stopped
from hive.gates.baseline import Baseline
from hive.gates.nearby import nearby_tests
from hive.i18n import english, tr
from hive.recipes.cases import TestRun
from hive.recipes.environments import Lab
from hive.recipes.proof import unhurried
from hive.recipes.runner import run_tests
from hive.recipes.sites import Site
from hive.workspace.trees import Tree

_MARGIN = 3  # over the longest silence that the project's own commands have shown


def with_patience(lab: Lab, site: Site, silence: float) -> Site:
    patience = max(site.patience, _MARGIN * silence)
    # Only a new project's few tests are known to be short.
    return replace(
        site, patience=patience, limit=lab.settings.sandbox.max_seconds if lab.existing else site.limit
    )


def selection(
    lab: Lab, tree: Tree, origin: Tree, baseline: Baseline, required: Collection[str], *, whole: bool
) -> list[str] | None:
    """The test files to run, or None for the whole suite."""
    recipe = lab.recipe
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
    lab: Lab,
    site: Site,
    tree: Tree,
    origin: Tree,
    only: list[str] | None,
    required: Collection[str],
    canary_file: str,
) -> tuple[TestRun, list[str]]:
    """The run, and a note on each required file that the project's own command passes over."""
    site = unhurried(lab, site) if only is None and not lab.recipe.is_stack else site
    run = run_tests(site, lab.recipe, tree, canary_file, only)
    old = None if only is None else [path for path in only if path in origin]
    if run.timed_out and lab.existing and not lab.recipe.is_stack and old != []:
        patient = with_patience(lab, site, _silence_at_the_start(lab, origin, old))
        if patient.patience > site.patience:
            lab.lay_out(site := patient, tree)
            run = run_tests(site, lab.recipe, tree, canary_file, only)
    if run.problem or run.load_errors or only is not None or not run.names_files:
        return run, []
    seen = {case.file for case in run.cases}
    missed = [path for path in required if path not in seen and lab.recipe.part_for([path]).test_some]
    for path in missed:
        lab.lay_out(site, tree)
        run += run_tests(site, lab.recipe, tree, path, [path])
    return run, [english("The project's own test command does not run {path}.", path=path) for path in missed]


def _silence_at_the_start(lab: Lab, origin: Tree, only: list[str] | None) -> float:
    with lab.starting_site(origin) as site:
        run = run_tests(unhurried(lab, site), lab.recipe, origin, only=only)
    if run.timed_out:
        raise Stopped(
            tr(
                "The old tests do not end, even without the change. If they are only slow, raise "
                "sandbox.test_seconds in hive.json, then run `hive resume`.\n{output}",
                output=f"{run.problem}\n{run.output[-1000:]}",
            )
        )
    return run.longest_silence
