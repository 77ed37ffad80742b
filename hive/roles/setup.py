"""The setup role proposes a recipe where detection has failed. Only a clean replay makes one count."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import msgspec

from hive.i18n import english, tr
from hive.models.errors import ProviderError
from hive.models.types import Message, Model, ToolCall
from hive.recipes.cache import digest
from hive.recipes.checks import checks_of
from hive.recipes.ecosystems import LANGUAGES, OTHER, ecosystem
from hive.recipes.environments import Lab
from hive.recipes.folders import Folder
from hive.recipes.recipe import SETUP_ROLE, Recipe
from hive.recipes.saved import BadRecipe, parse_recipe, recipe_text
from hive.recipes.search import Proved
from hive.recipes.sites import Site
from hive.roles.context import excerpts
from hive.roles.json_replies import without_reasoning
from hive.roles.profiles import Role
from hive.roles.prompts import render, system_prompt
from hive.roles.recording import RecordedModel
from hive.roles.workbench import ToolStep
from hive.runtime import Agent, Task
from hive.runtime.calls import RunCall
from hive.storage.audit import Audit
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
    role: Role
    model: Model
    audit: Audit
    redact: Callable[[str], str]
    lab: Lab
    tree: Tree

    def repair(self, failed: Proved, replay: Callable[[Recipe], Proved]) -> Proved | None:
        # The same failure meets the same stored replies, so a resume buys none again.
        key = f"setup.{digest(self.tree.sha, failed.recipe, sorted(self.lab.passed), self.model.name)[:12]}"
        self.audit.record(
            "note",
            tr(
                "The recipe does not work, so the setup role is asked: {why}",
                why=one_line(failed.proof.problem, 160),
            ),
        )
        # It reads untrusted text, so it has none of the user's values.
        parts = tuple(msgspec.structs.replace(part, tools=(), services=()) for part in failed.recipe.parts)
        has_tools = any(proof.is_set_up or proof.problem.count("\n$ ") for proof in failed.proof.parts)
        lab = replace(
            self.lab, recipe=failed.recipe if has_tools else Recipe(parts, source=SETUP_ROLE), passed={}
        )
        try:
            with lab.bare_site(self.tree) as site:
                shell = lab.online(site, lab.recipe.parts[0], site.scratch, trusted=False)
                found, why = self._converse(key, shell, failed, replay)
        except ProviderError as error:
            found, why = None, str(error)
        if not found:
            self.audit.record("note", tr("The setup role found no recipe: {why}", why=one_line(why, 350)))
        return found

    def _converse(
        self, key: str, site: Site, failed: Proved, replay: Callable[[Recipe], Proved]
    ) -> tuple[Proved | None, str]:
        from hive.tools.shell import ShellToolkit

        limits, capable = self.lab.settings.orchestrator, self.model.capabilities()
        room = 3 * min(limits.prompt_tokens, capable.context_tokens // 2)
        model = RecordedModel(
            self.model, self.audit, key=key, role=self.role.name, task="", task_id="", redact=self.redact
        )
        shell = ShellToolkit(
            site.folder,
            site.policy.seconds,
            False,
            True,
            sandbox=site.sandbox,
            policy=site.policy,
            env=site.env,
        )
        calls = count(1)

        async def journal(call: ToolCall, run: RunCall) -> Message:
            if not (step := self.audit.find(step_key := f"{key}.tool{next(calls)}", ToolStep)):
                started, result = time.monotonic(), await run()
                result = msgspec.structs.replace(result, content=self.redact(site.tidy(result.content)))
                step = ToolStep(call, result, self.tree.sha, [], model.turn, 0)
                summary = f"{one_line(call.name, 40)} {one_line(call.arguments, 70)}"
                self.audit.record("tool", summary, step, key=step_key, seconds=time.monotonic() - started)
            return step.result

        agent = Agent(
            self.role.name,
            model,
            system_prompt=system_prompt(self.role, small=False),
            toolkits=[shell] if capable.tool_calls and self.role.tools else [],
            max_steps=limits.max_tool_turns,
            temperature=self.role.model.temperature,
            max_tokens=min(self.role.model.max_tokens or 8192, capable.context_tokens // 3),
            tool_runner=journal,
        )
        task, problem = Task(self._prompt(failed, room, capable.tool_calls)), ""
        for _ in range(limits.max_recipes):
            result = asyncio.run(agent.run(task))
            if not (blocks := _RECIPE.findall(said := without_reasoning(result.output))):
                return None, said or tr("it gave none")
            try:
                found = replay(_admitting(parse_recipe(blocks[-1][1], SETUP_ROLE), failed.recipe))
            except BadRecipe as error:
                problem = str(error)
            else:
                if not (problem := found.proof.problem or _loses_tests(found, failed)):
                    return found, ""
            history = [message for message in result.messages if message.role != "system"]
            task = Task(render("setup/again.md", problem=clip(problem, 4000)), history=tuple(history))
        return None, problem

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
            files=excerpts(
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
