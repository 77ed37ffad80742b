"""The setup role proposes a recipe where detection has failed. Only a clean replay makes one count."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from hive.i18n import english, tr, translated
from hive.models.errors import ProviderError
from hive.recipes.cache import digest
from hive.recipes.checkouts import Checkout
from hive.recipes.checks import checks_of
from hive.recipes.ecosystems import LANGUAGES, OTHER, ecosystem
from hive.recipes.environments import Environments
from hive.recipes.folders import Folder
from hive.recipes.recipe import SETUP_ROLE, Recipe
from hive.recipes.saved import BadRecipe, parse_recipe, recipe_text
from hive.recipes.search import Proved
from hive.roles.prompts import render
from hive.roles.replies.objects import InvalidReply, without_reasoning
from hive.roles.runner import RoleCall, RoleRunner
from hive.roles.working_copy import Workplace
from hive.text import clip, one_line
from hive.workspace.trees import Tree

_TELLING = ("/AGENTS.md", "/CLAUDE.md", "/CONTRIBUTING*", "/.github/CONTRIBUTING*", "/Makefile", "/README*")
_SHOWN_DEFAULTS = (
    "environment",
    "setup",
    "test",
    "test_some",
    "list_tests",
    "report",
    "report_format",
    "test_files",
)
_RECIPE = re.compile(
    r"^(`{3,})(?:toml)?[ \t]*\n((?:(?!^\1).)*?\[\[parts\]\].*?)^\1", re.MULTILINE | re.DOTALL | re.IGNORECASE
)


@dataclass(frozen=True)
class SetupRole:
    runner: RoleRunner
    environments: Environments
    tree: Tree

    def repair(self, failed: Proved, replay: Callable[[Recipe], Proved]) -> Proved | None:
        journal, why = self.runner.services.journal, one_line(translated(failed.proof.problem), 160)
        journal.note(english("The recipe does not work, so the setup role is asked: {why}", why=why))
        # The same failure meets the same stored replies, so a resume buys none again.
        basis = (
            self.tree.sha,
            failed.recipe,
            sorted(self.environments.passed),
            self.runner.services.models.name("setup"),
        )
        call = RoleCall(
            "setup",
            f"setup.{digest(*basis)[:12]}",
            "recipe",
            partial(self._prompt, failed),
            self._workplace(failed),
            reasks=self.environments.settings.orchestrator.max_recipes - 1,
            reask_template="setup/again.md",
        )
        try:
            found = self.runner.run(
                call, lambda reply: _replayed(without_reasoning(reply.text), failed, replay)
            )
        except (ProviderError, InvalidReply) as error:
            found = str(error)
        if isinstance(found, Proved):
            return found
        journal.note(english("The setup role found no recipe: {why}", why=one_line(found, 350)))
        return None

    def _workplace(self, failed: Proved) -> Workplace:
        """The role reads untrusted text, so it has none of the user's values."""
        parts = tuple(msgspec.structs.replace(part, tools=(), services=()) for part in failed.recipe.parts)
        has_tools = any(proof.is_set_up or proof.problem.count("\n$ ") for proof in failed.proof.parts)
        recipe = failed.recipe if has_tools else Recipe(parts, source=SETUP_ROLE)
        environments = replace(self.environments, recipe=recipe, passed={})

        @contextmanager
        def online(tree: Tree) -> Iterator[Checkout]:
            with environments.check_out(tree) as checkout:
                yield environments.online(checkout, recipe.parts[0], checkout.scratch, trusted=False)

        return Workplace(self.tree, environments, online)

    def _prompt(self, failed: Proved, room: int, has_tools: bool) -> str:
        import tomlkit

        root, parts = Folder(self.tree), failed.recipe.parts
        manifests = [part.rooted(name) for part in parts for name in ecosystem(part.ecosystem).markers]
        workflows = sorted(root.ci, key=lambda path: not re.search(r"test|ci\b", path.rpartition("/")[2]))
        usual = {part.ecosystem: msgspec.to_builtins(ecosystem(part.ecosystem).defaults) for part in parts}
        return render(
            "setup/recipe.md",
            recipe=recipe_text(failed.recipe),
            problem=clip("\n".join([failed.proof.problem, *failed.recipe.unguarded]), 5000),
            listing=clip(
                " ".join(dict.fromkeys(re.sub(r"(?<=/).*", "", path) for path in self.tree.entries)), 1500
            ),
            files=self.runner.excerpts(
                self.tree,
                [*workflows[:2], *manifests, *root.glob(*_TELLING)],
                "install test setup",
                room // 2,
            ),
            ecosystems=(*LANGUAGES, OTHER),
            defaults={
                name: tomlkit.dumps({key: each[key] for key in _SHOWN_DEFAULTS if each[key]})
                for name, each in usual.items()
            },
            has_tools=has_tools,
        )


def _replayed(said: str, failed: Proved, replay: Callable[[Recipe], Proved]) -> Proved | str:
    """The proposal once it is proved, or the role's reason for making none."""
    if not (blocks := _RECIPE.findall(said)):
        return said or tr("it gave none")
    try:
        found = replay(_admitting(parse_recipe(blocks[-1][1], SETUP_ROLE), failed.recipe))
    except BadRecipe as error:
        raise InvalidReply(str(error)) from error
    if problem := found.proof.problem or _loses_tests(found, failed):
        raise InvalidReply(clip(problem, 4000))
    return found


def _admitting(proposed: Recipe, failed: Recipe) -> Recipe:
    """What was unguarded still is, and so is any check that the proposal has dropped."""
    dropped = {check.name for check in checks_of(failed)} - {check.name for check in checks_of(proposed)}
    notes = [english("The project's check {name} is not run.", name=name) for name in sorted(dropped)]
    return msgspec.structs.replace(proposed, unguarded=(*failed.unguarded, *notes))


def _loses_tests(found: Proved, failed: Proved) -> str:
    """Leaving out the tests that do not load is no repair."""
    before, after = (sum(part.tests for part in each.proof.parts) for each in (failed, found))
    if after >= before + any(part.failing for part in failed.proof.parts):
        return ""
    return english(
        "It lists {after:d} tests, and the failed recipe listed {before:d}. Leave none out.",
        after=after,
        before=before,
    )
