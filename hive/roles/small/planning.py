"""A small model cannot keep a graph straight, so it plans one task and code fills in the rest."""

import re
import sys
from typing import Any

from hive.recipes.recipe import Recipe
from hive.roles import schemas
from hive.roles.plan_basis import PlanBasis
from hive.storage.records import Brief


def one_task_guide(named: list[str]) -> schemas.Schema:
    file = schemas.choice(*named) if named else schemas.short(30)
    task = schemas.record(
        {"title": schemas.short(60), "files": schemas.listing(file, minItems=1, maxItems=1)}
    )
    return schemas.record({"tasks": schemas.listing(task, minItems=1, maxItems=1)})


def named_files(text: str, recipe: Recipe) -> list[str]:
    """Source files that the user's own words call for."""
    suffix = recipe.parts[0].test_example.rpartition(".")[2]
    named = re.findall(rf"(?<![\w/.])\w[\w/-]*\.{suffix}\b", text)
    if suffix == "py":
        modules = re.findall(r"(?:>>> *(?:from|import)|python3? -m) (\w+)", text)
        named += [f"{name}.py" for name in modules if name not in (*sys.stdlib_module_names, "pytest")]
        named += [f"{name}.py" for name in re.findall(r"(?m)^\s*\$ (?!python|pip|echo|cat)(\w+)\s", text)]
    return [path for path in dict.fromkeys(named) if not recipe.is_test(path)]


def completed_plan(
    reply: dict[str, Any], brief: Brief | None, recipe: Recipe, basis: PlanBasis, named: list[str]
) -> dict[str, Any]:
    if len(reply["tasks"]) != 1 or "requirements" in (task := reply["tasks"][0]) or not brief:
        return reply
    part, taken = recipe.parts[0], (*sys.stdlib_module_names, "setup", "__init__")
    stem = re.sub(r"\W+", "_", _stem([*task.get("files", []), ""][0])).lower()
    if not stem.isidentifier() or stem.startswith("test") or stem in taken:
        stem = re.sub(r"^(?=\d)|^test", "app_", brief.name.replace("-", "_"))
        stem += "_app" if stem in sys.stdlib_module_names else ""
    existing = [path for path in task.get("files", []) if path in basis.tree and not recipe.is_test(path)]
    written = [path for done in basis.accepted for path in done.files]
    task["files"] = named or existing or written or [f"{stem}.{part.test_example.rpartition('.')[2]}"]
    task["tests"] = part.rooted(part.test_example).replace("{name}", _stem(task["files"][0]))
    task["requirements"] = list(range(1, len(brief.requirements) + 1))
    return reply


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]
