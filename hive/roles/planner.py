"""The Planner splits a brief into tasks."""

import re
import sys
from collections import Counter
from typing import Any

from hive.recipes.ecosystems import ecosystem
from hive.recipes.recipe import Part, Recipe
from hive.roles import schemas
from hive.roles.context import key_files, project_map
from hive.roles.plan_rules import Ground, Plan, checked_plan
from hive.roles.team import Team
from hive.storage.records import Launch
from hive.text import clip
from hive.workspace.trees import Tree


def make_plan(
    team: Team, key: str, ground: Ground, setback: tuple[str, str] | None, launch: Launch | None
) -> Plan:
    """`setback` says why the last plan did not hold: a summary, and the details."""
    role = team.roles["planner"]
    named = _named_files(team)

    def prompt(room: int) -> str:
        return team.prompt(
            role,
            "planner/plan.md",
            project=project_map(ground.tree, team.words.text, room // 2),
            files=[] if team.small else key_files(ground.tree, team.words.text, room // 5),
            roles=[role for role in team.roles.values() if role.assignable],
            accepted=ground.accepted,
            unfinished=ground.unfinished,
            uncovered=sorted(ground.uncovered | ground.owed),
            setback=setback and {"summary": setback[0], "detail": clip(setback[1], room // 4)},
            launch=launch,
            test_example=" or ".join(
                _test_example(team.recipe, part, ground.tree) for part in team.recipe.parts
            ),
            package_formats=[]
            if team.recipe.is_stack
            else [ecosystem(part.ecosystem).package_format for part in team.recipe.parts],
        )

    def convert(reply: dict[str, Any]) -> Plan:
        return checked_plan(_completed(reply, team, ground, named) if team.small else reply, ground, team)

    return team.ask(
        role,
        key,
        prompt,
        schema=schemas.PLAN,
        guide=schemas.as_guide(
            _small_guide(named) if team.small else _guide(existing=bool(ground.tree.entries))
        ),
        convert=convert,
        small_cap=150,
        reasks=team.settings.orchestrator.max_reasks,
    )


def _test_example(recipe: Recipe, part: Part, tree: Tree) -> str:
    """An old test from the folder that has most."""
    tests = recipe.test_files(part, tree.entries)
    folders = Counter(path.rpartition("/")[0] for path in tests)
    usual = max(reversed(tests), key=lambda path: folders[path.rpartition("/")[0]], default="")
    return usual or part.rooted(part.test_example).replace("{name}", "NAME")


def _named_files(team: Team) -> list[str]:
    """Source files that the user's own words call for."""
    suffix = team.recipe.parts[0].test_example.rpartition(".")[2]
    text = "\n".join([team.words.text, *team.commands])
    named = re.findall(rf"(?<![\w/.])\w[\w/-]*\.{suffix}\b", text)
    if suffix == "py":
        modules = re.findall(r"(?:>>> *(?:from|import)|python3? -m) (\w+)", text)
        named += [f"{name}.py" for name in modules if name not in (*sys.stdlib_module_names, "pytest")]
        named += [
            f"{name}.py" for name in re.findall(r"^\s*\$ (?!python|pip|echo|cat)(\w+)\s", text, re.MULTILINE)
        ]
    return [path for path in dict.fromkeys(named) if not team.recipe.is_test(path)]


def _guide(*, existing: bool) -> schemas.Schema:
    task = schemas.PLAN["properties"]["tasks"]["items"]
    names = ("id", "title", "role", "files", "tests", "depends_on", "requirements", "interface", "packages")
    tasks = schemas.listing(
        schemas.asking_for(task, (*names, "dev_packages", "read") if existing else names), minItems=1
    )
    return schemas.record({"tasks": tasks}, {"run": schemas.PLAN["properties"]["run"]})


def _small_guide(named: list[str]) -> schemas.Schema:
    """A small model cannot keep a graph straight, so it plans one task and code fills in the rest."""
    file = schemas.choice(*named) if named else schemas.short(30)
    task = schemas.record(
        {"title": schemas.short(60), "files": schemas.listing(file, minItems=1, maxItems=1)}
    )
    return schemas.record({"tasks": schemas.listing(task, minItems=1, maxItems=1)})


def _completed(reply: dict[str, Any], team: Team, ground: Ground, named: list[str]) -> dict[str, Any]:
    if len(reply["tasks"]) != 1 or "requirements" in (task := reply["tasks"][0]) or not team.brief:
        return reply
    suffix = team.recipe.parts[0].test_example.rpartition(".")[2]
    stem = re.sub(r"\W+", "_", [*task.get("files", []), ""][0].rpartition("/")[2].partition(".")[0]).lower()
    if (
        not stem.isidentifier()
        or stem.startswith("test")
        or stem in (*sys.stdlib_module_names, "setup", "__init__")
    ):
        stem = re.sub(r"^(?=\d)|^test", "app_", team.brief.name.replace("-", "_"))
        stem += "_app" if stem in sys.stdlib_module_names else ""
    existing = [
        path for path in task.get("files", []) if path in ground.tree and not team.recipe.is_test(path)
    ]
    task["files"] = (
        named or existing or [path for done in ground.accepted for path in done.files] or [f"{stem}.{suffix}"]
    )
    task["tests"] = (
        team.recipe.parts[0]
        .rooted(team.recipe.parts[0].test_example)
        .replace("{name}", task["files"][0].rpartition("/")[2].partition(".")[0])
    )
    task["requirements"] = list(range(1, len(team.brief.requirements) + 1))
    return reply
