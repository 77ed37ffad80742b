"""`hive recipe`: finding a repository's recipe outside any build, and running all that it checks."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import Struct

from hive.builds.budget import BuildBudget
from hive.builds.checkpoint import Options
from hive.errors import UsageError
from hive.i18n import tr
from hive.orchestrator.providers import ModelPool
from hive.progress import Progress, listening
from hive.recipes import cache
from hive.recipes.cases import TestRun
from hive.recipes.checks import checks_of, run_on_everything
from hive.recipes.ecosystems import ecosystem
from hive.recipes.environments import Environments, Project
from hive.recipes.proof import Proof, prove, unhurried
from hive.recipes.recipe import Recipe
from hive.recipes.runner import PartRunner
from hive.recipes.saved import recipe_text, saved_files
from hive.recipes.search import Proved, Search
from hive.recipes.stacks import choose_stack, load_stacks
from hive.roles.context import RoleContext
from hive.roles.models import RoleModels
from hive.roles.profiles import load_roles
from hive.roles.runner import RoleRunner
from hive.roles.services import Services
from hive.roles.setup import SetupRole
from hive.roles.small.policy import policy_for
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.settings.secrets import redactor
from hive.storage.audit import Audit, Event
from hive.storage.files import remove_tree, write_atomic
from hive.storage.journal import Journal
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
    on_event: Callable[[Event | Progress], None],
) -> Survey:
    """With no `options`, no model is asked."""
    repository, focus = projects.locate(folder)
    start = projects.head_of(repository)
    target = saved_files(repository, focus)[save == "repository"]
    if projects.has_edits(repository):
        warn_once(tr("This is about the last commit. Your uncommitted edits are not part of it."))
    # The folder outlives a crash, and with it the setup role's replies.
    with (
        cache.kept_checkout(f"survey-{cache.digest(str(folder))}", "") as home,
        listening(on_event),
    ):
        store = TreeStore(home / "work/repo.git")
        store.create()
        store.fetch(repository, start)
        tree, info = store.tree_of(start), projects.describe(store, repository, start)
        stack = choose_stack(load_stacks(settings, warn_once), "", tree.subtree(focus), "")
        project = Project(
            stack.recipe, existing=True, name=str(repository), repository=info, passed=passed, focus=focus
        )
        environments = Environments(
            **vars(project), sandbox=sandbox, settings=settings, folder=home / "work/trees"
        )
        search = Search(environments, tree, stack, repository)
        if search.needs_no_search():
            found = Proved(stack.recipe, prove(environments, tree))
        else:
            journal = Journal(Audit(home / "work/audit"), redact=redactor(settings), on_event=on_event)
            found = search.find(partial(_repair, search, options, journal) if options else None, anew=True)
        result = _described(found.recipe, found.proof, folder, found.unguarded)
        if runs_all and result.proved:
            _run_all(replace(environments, recipe=found.recipe), tree, result)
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
    search: Search, options: Options, journal: Journal, failed: Proved, replay: Callable[[Recipe], Proved]
) -> Proved | None:
    environments, settings = search.environments, search.environments.settings
    roles, budget = load_roles(settings), BuildBudget(journal, settings.budget.tokens, settings.budget.usd)
    pool = ModelPool(settings, roles, options, budget, warn_once)
    is_embedded = pool.endpoint_of("setup").provider == "embedded"  # which might have to be downloaded
    policy = policy_for(is_small=is_embedded or pool.model_of("setup").capabilities().small)
    if not policy.repairs_recipes:
        return None
    context = RoleContext(
        settings, roles, {"setup": policy}, search.stack, environments.recipe, origin=search.tree.sha
    )
    models = RoleModels(journal, pool.model_of)
    services = Services(journal, models, search.tree.store, environments.sandbox, environments.folder.parent)
    return SetupRole(RoleRunner(context, services), environments, search.tree).repair(failed, replay)


def _described(recipe: Recipe, proof: Proof, folder: Path, unguarded: list[str]) -> Survey:
    parts = [
        PartSurvey(each.label, each.tests, len(list(filter(None, each.listed))), each.shows_red, each.problem)
        for each in proof.parts
    ]
    notes = list(recipe.unguarded) if proof.problem else unguarded
    return Survey(str(folder), not proof.problem, recipe, parts, proof.setup_seconds, notes)


def _run_all(environments: Environments, tree: Tree, result: Survey) -> None:
    with environments.set_up_origin(tree) as checkout:
        for part, found in zip(environments.recipe.parts, result.parts, strict=True):
            started = time.monotonic()
            run = (
                PartRunner(unhurried(environments, checkout), environments.recipe, part, tree).run(None)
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
            environments.lay_out(checkout, tree)
        for check in checks_of(environments.recipe):
            verdict = run_on_everything(check, environments, unhurried(environments, checkout), tree)
            result.checks[check.name] = "green" if verdict.passed else "red" if verdict.ran else "unavailable"
            environments.lay_out(checkout, tree)
