"""`hive recipe`: finding a repository's recipe outside any build, and running all that it checks."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import Struct

from hive import limits
from hive.errors import UsageError
from hive.i18n import tr
from hive.orchestrator.budget import Budget
from hive.orchestrator.checkpoint import Options
from hive.orchestrator.providers import Models
from hive.recipes import cache
from hive.recipes.cases import TestRun
from hive.recipes.checks import checks_of
from hive.recipes.ecosystems import ecosystem
from hive.recipes.environments import Lab
from hive.recipes.proof import Proof, prove, unhurried
from hive.recipes.recipe import Recipe
from hive.recipes.runner import PartRunner
from hive.recipes.saved import recipe_text, saved_files
from hive.recipes.search import Proved, Repair, Search
from hive.recipes.stacks import choose_stack, load_stacks
from hive.roles.profiles import load_roles
from hive.roles.setup import SetupRole
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.settings.secrets import known_secrets, redact
from hive.storage.audit import Audit
from hive.storage.files import remove_tree, write_atomic
from hive.storage.progress import reporting
from hive.workspace import projects
from hive.workspace.sandbox import Sandbox
from hive.workspace.trees import Tree, TreeStore


class PartSurvey(Struct):
    label: str
    listed: int
    files: int
    shows_red: bool
    problem: str = ""
    passed: int | None = None  # None unless the tests were run
    failed: list[str] = []
    skipped: int = 0
    seconds: float = 0.0


class Survey(Struct):
    project: str
    proved: bool
    recipe: Recipe
    parts: list[PartSurvey]
    setup_seconds: float
    unguarded: list[str]
    checks: dict[str, str] = {}  # "green", "red" or "unavailable"
    saved: str | None = None


def survey(
    folder: Path,
    settings: Settings,
    sandbox: Sandbox,
    *,
    options: Options | None,
    passed: Mapping[str, str],
    runs_all: bool,
    save: str,
    tell: Callable[[str, bool], None],
) -> Survey:
    """With no `options`, no model is asked. `tell` is given news, or with False mere progress."""
    repository, focus = projects.locate(folder)
    start = projects.head_of(repository)
    target = saved_files(repository, focus)[save == "repository"]
    if projects.has_edits(repository):
        warn_once(tr("This is about the last commit. Your uncommitted edits are not part of it."))
    # The folder outlives a crash, and with it the setup role's replies.
    with (
        cache.kept_checkout(f"survey-{cache.digest(str(folder))}", "") as home,
        reporting(lambda text: tell(text, False)),
    ):
        store = TreeStore(home / "work/repo.git")
        store.create()
        store.fetch(repository, start)
        tree, info = store.tree_of(start), projects.describe(store, repository, start)
        stack = choose_stack(load_stacks(settings, warn_once), "", tree.subtree(focus), "")
        lab = Lab(
            stack.recipe,
            sandbox,
            settings,
            home / "work/trees",
            True,
            str(repository),
            info,
            passed,
            focus=focus,
        )
        search = Search(lab, tree, stack, repository)
        if search.needs_no_search():
            found = Proved(stack.recipe, prove(lab, tree))
        else:
            found = search.find(_repair(lab, tree, options, home / "work/audit", tell), anew=True)
        result = _described(found.recipe, found.proof, folder, found.unguarded)
        if runs_all and result.proved:
            _run_all(replace(lab, recipe=found.recipe), tree, result)
        remove_tree(home / "work")
    if save and target.exists() and found.recipe.source != str(target):
        raise UsageError(tr("{path} is there already. Move it away, then save again.", path=target))
    if save:
        if not target.exists():
            # A stack's commands are not a recipe's, so its ecosystem's usual ones are the start for editing.
            usual = Recipe((ecosystem(stack.ecosystem).defaults,))
            write_atomic(target, recipe_text(usual if found.recipe.is_stack else found.recipe))
        result.saved = str(target)
    return result


def _repair(
    lab: Lab, tree: Tree, options: Options | None, folder: Path, tell: Callable[[str, bool], None]
) -> Repair | None:
    if options is None:
        return None
    settings, role = lab.settings, load_roles(lab.settings)["setup"]
    hide = partial(redact, secrets=known_secrets(settings))
    audit = Audit(folder, hide)
    audit.listeners.append(lambda event: tell(event.summary, True))
    models = Models(settings, options, Budget(audit, settings.budget.tokens, settings.budget.usd), warn_once)

    def repair(failed: Proved, replay: Callable[[Recipe], Proved]) -> Proved | None:
        if (
            models.endpoint_of(role).provider == "embedded"
            or (model := models.model_of(role)).capabilities().small
        ):
            return None
        return SetupRole(role, model, audit, hide, lab, tree).repair(failed, replay)

    return repair


def _described(recipe: Recipe, proof: Proof, folder: Path, unguarded: list[str]) -> Survey:
    parts = [
        PartSurvey(each.label, each.tests, len(list(filter(None, each.listed))), each.shows_red, each.problem)
        for each in proof.parts
    ]
    notes = list(recipe.unguarded) if proof.problem else unguarded
    return Survey(str(folder), not proof.problem, recipe, parts, proof.setup_seconds, notes)


def _run_all(lab: Lab, tree: Tree, result: Survey) -> None:
    with lab.starting_site(tree) as site:
        for part, found in zip(lab.recipe.parts, result.parts, strict=True):
            started = time.monotonic()
            run = (
                PartRunner(unhurried(lab, site), lab.recipe, part, tree).run(None)
                if found.listed
                else TestRun()
            )
            found.passed, found.skipped = (
                sum(case.passed for case in run.cases),
                sum(case.skipped for case in run.cases),
            )
            found.failed = [case.id.lstrip(":") for case in run.cases if case.failed]
            found.problem = f"{run.problem}\n{run.output}" if run.problem else ""
            found.seconds = round(time.monotonic() - started, 1)
            result.proved &= not run.problem
            lab.lay_out(site, tree)
        for check in checks_of(lab.recipe):
            files = check.files(tree.entries, tree)
            # A command line has room for only so many.
            batches = (
                files[at : at + limits.CHANGED_FILES]
                for at in range(0, len(files) or 1, limits.CHANGED_FILES)
            )
            verdicts = (check.run(lab, unhurried(lab, site), tree, batch) for batch in batches)
            red = next((verdict for verdict in verdicts if not verdict.passed), None)
            result.checks[check.name] = "green" if not red else "red" if red.ran else "unavailable"
            lab.lay_out(site, tree)
