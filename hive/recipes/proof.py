"""A recipe counts only after a replay from clean: the old tests load, and a planted failing test shows red."""

import re
import time
from dataclasses import replace

from msgspec import Struct

from hive.i18n import english
from hive.recipes.cases import TestRun
from hive.recipes.checkouts import Checkout
from hive.recipes.ecosystems import ecosystem
from hive.recipes.environments import Environments, SetupError
from hive.recipes.folders import Folder
from hive.recipes.recipe import Part, is_shown_only
from hive.recipes.runner import PartRunner, new_canary
from hive.text import clip
from hive.workspace.trees import Tree

_FEW_FILES = 0.2


class PartProof(Struct):
    label: str
    is_set_up: bool = True
    problem: str = ""
    listed: dict[str, list[str]] = {}  # the tests in each file
    passing: list[str] = []  # known only where the tests had to be run in order to be listed
    failing: list[str] = []
    unlisted: list[str] = []  # files with tests that the runner passed over
    shows_red: bool = False

    @property
    def tests(self) -> int:
        return sum(map(len, self.listed.values())) or len(self.passing) + len(self.failing)


class Proof(Struct):
    tree: str
    parts: list[PartProof]
    setup_seconds: float = 0.0

    @property
    def problem(self) -> str:
        return "\n\n".join(f"{part.label}: {part.problem}" for part in self.parts if part.problem)


def prove(environments: Environments, tree: Tree, earlier: Proof | None = None) -> Proof:
    """With an `earlier` proof of this recipe, only the list of the tests is made anew."""
    if earlier and earlier.tree == tree.sha:
        return earlier
    environments.require_toolchain()
    started, proofs = time.monotonic(), []
    try:
        with environments.set_up_origin(tree, clean=not earlier) as checkout:
            seconds = earlier.setup_seconds if earlier else round(time.monotonic() - started, 1)
            for number, part in enumerate(environments.recipe.parts):
                proof = _list(environments, checkout, part, tree)
                proofs.append(proof)
                if earlier:
                    proof.shows_red |= earlier.parts[number].shows_red
                elif part.test_some and part.canary and not (proof.problem or part.is_weak):
                    proof.problem = _plant(environments, checkout, part, tree, proof)
                    proof.shows_red = not proof.problem
                environments.lay_out(checkout, tree)
    except SetupError as error:
        problem = english("Its set-up fails.") + f"\n{error}"
        parts = environments.recipe.parts
        proofs = [PartProof(part.label, False, problem if part == error.part else "") for part in parts]
        return Proof(tree.sha, proofs)
    return Proof(tree.sha, proofs, seconds)


def unhurried(environments: Environments, checkout: Checkout) -> Checkout:
    """For code that no attempt has touched, and for a whole suite: neither has a time that is known yet."""
    return replace(checkout, patience=3 * checkout.patience, limit=environments.settings.sandbox.max_seconds)


def why_unloadable(run: TestRun) -> str:
    if run.problem:
        return f"{run.problem}\n{clip(run.output, 2500)}".strip()
    if errors := run.load_errors:
        summary = english(
            "{path} does not load ({count:d} such in all).", path=errors[0].name, count=len(errors)
        )
        return f"{summary}\n{errors[0].message}"
    return ""


def _list(environments: Environments, checkout: Checkout, part: Part, tree: Tree) -> PartProof:
    recipe, checkout = environments.recipe, unhurried(environments, checkout)
    proof, held = PartProof(part.label), recipe.test_files(part, tree.entries)
    if not (held or part.is_weak or part.matching(part.inline_tests, tree.entries)):
        return proof
    runner = PartRunner(checkout, recipe, part, tree)
    if part.list_tests and not part.is_weak:
        run = runner.list()
        for case in run.cases:
            if case.group:
                proof.listed.setdefault(case.file, []).append(case.id)
        proof.failing = [case.id for case in run.load_errors]
    else:
        canary_file = next(iter(_with_tests(part, tree, held[::-1])), "")
        run = runner.run(None, canary_file)
        proof.failing = sorted({case.id for case in run.cases if not case.passed})
        proof.passing = sorted({case.id for case in run.cases} - set(proof.failing))
        proof.shows_red = bool(canary_file and part.canary and not (part.is_weak or run.problem))
    run = _without_those_lacking_a_submodule(run, environments, len(held))
    proof.problem = why_unloadable(run)
    if part.is_weak and proof.failing and not proof.problem:
        proof.problem = english(
            "`{command}` fails, and gives no report that would say why.", command=part.test
        )
        proof.problem += f"\n{run.cases[0].message}"
    if seen := {case.file for case in run.cases if case.file}:
        unseen = [path for path in held if path not in seen and not is_shown_only(part.local(path))]
        proof.unlisted = _with_tests(part, tree, unseen)
    elif not (run.cases or proof.problem) and (found := _with_tests(part, tree, held)):
        proof.problem = english("The runner finds no test, though {path} has some.", path=found[0])
        proof.problem += f"\n{clip(run.output, 2000)}"
    return proof


def _without_those_lacking_a_submodule(run: TestRun, environments: Environments, files: int) -> TestRun:
    """A few files whose data is in a submodule that is not checked out make a recipe partial, not broken."""
    absent = [f"{path}/" for path, tree in environments.repository.submodules.items() if not tree]
    lacking = [case for case in run.load_errors if any(path in case.message for path in absent)]
    if not lacking or len(lacking) > files * _FEW_FILES:
        return run
    return replace(run, cases=[case for case in run.cases if case not in lacking])


def _with_tests(part: Part, tree: Tree, paths: list[str]) -> list[str]:
    return [path for path, text in tree.texts(paths) if re.search(part.test_pattern, text, re.MULTILINE)]


def _plant(environments: Environments, checkout: Checkout, part: Part, tree: Tree, proof: PartProof) -> str:
    """Why a test that must fail did not show as that, or ""."""
    language, name = ecosystem(part.ecosystem), new_canary()
    listed = sorted(filter(part.is_test, proof.listed), key=lambda path: -len(proof.listed[path]))
    beside = part.local(listed[0]) if listed else part.test_example.replace("{name}", "planted")
    path, blank = language.blank_test(Folder(tree, part.folder), beside, name)
    path = part.rooted(path)
    planted = tree.with_files({path: language.with_canary(blank, part.canary.replace("{name}", name))})
    environments.lay_out(checkout, planted)
    run = PartRunner(unhurried(environments, checkout), environments.recipe, part, planted).run([path])
    own = [case for case in run.cases if case.group and name in case.name]
    # One that fails for any other reason shows a runner on which every test would.
    if any(case.failed and name in case.message for case in own):
        return ""
    detail = why_unloadable(run) or (own[0].message if own else run.output)
    return english("A planted test that must fail was not seen to run and fail.") + f"\n{clip(detail, 2500)}"
