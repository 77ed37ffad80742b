"""For `hive verify`: what the roles are told of someone else's change, and the one task that stands for it."""

from collections.abc import Sequence

from msgspec.structs import replace

from hive.gates.static.protected import is_test_material
from hive.recipes.recipe import Recipe
from hive.repo.paths import shown
from hive.repo.symbols import CALLABLES, symbols_of
from hive.storage.records import PlannedTask
from hive.workspace.trees import Tree


def interface_of(head: Tree, base: Tree, recipe: Recipe) -> str:
    """Its files and its new signatures. No body is shown, so that tests come from the request alone."""
    lines = []
    for path in (path for path in head.changes_since(base) if not is_test_material(recipe, path)):
        old = {symbol.signature for symbol in symbols_of(path, base.text(path))}
        lines.append(
            f"{shown(path)} ({'deleted' if path not in head else 'changed' if path in base else 'new'})"
        )
        for symbol in symbols_of(path, head.text(path)):
            if symbol.signature not in old and not symbol.short_name.startswith("_"):
                heading = (
                    symbol.signature.partition(" {")[0].partition("=>")[0] if symbol.kind in CALLABLES else ""
                )
                lines.append(f"  {symbol.kind} {symbol.name} {heading}".rstrip())
    return "\n".join(lines)


def as_one_task(tasks: Sequence[PlannedTask], head: Tree, base: Tree, recipe: Recipe) -> PlannedTask:
    interfaces = [
        *(task.interface for task in tasks),
        f"The change touches:\n{interface_of(head, base, recipe)}",
    ]
    return replace(
        next((task for task in tasks if task.tests), tasks[0]),
        files=list(head.changes_since(base)),
        depends_on=[],
        requirements=sorted({number for task in tasks for number in task.requirements}),
        interface="\n".join(filter(None, interfaces)),
        packages=[],
        dev_packages=[],
        read=list(dict.fromkeys(path for task in tasks for path in task.read)),
        mends={test: file for task in tasks for test, file in task.mends.items()},
        clears={name: found for task in tasks for name, found in task.clears.items()},
        proofs=[proof for task in tasks for proof in task.proofs],
        subject=[],
    )
