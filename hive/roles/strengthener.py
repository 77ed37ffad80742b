"""The tester's second look, with --thorough: it now sees the code, and the bugs that its tests missed."""

from collections.abc import Sequence

from hive.roles.context import excerpts
from hive.roles.file_replies import read_files
from hive.roles.workbench import Bench, work
from hive.storage.records import Survivor
from hive.workspace.trees import Tree

_MOST_SHOWN = 30


def write_more_tests(bench: Bench, tree: Tree, survivors: Sequence[Survivor]) -> str:
    """The tests that it offers, or ""."""
    team, task = bench.team, bench.task
    role, shown = team.roles["tester"], survivors[: 2 if team.small else _MOST_SHOWN]

    def prompt(room: int, has_tools: bool) -> str:
        paths = [task.tests, *dict.fromkeys(each.file for each in shown)]
        files = excerpts(tree, paths, " ".join(each.before for each in shown), room * 2 // 3)
        return team.prompt(role, "tester/survivors.md", task=task, files=files, survivors=shown)

    def has_written(now: Tree) -> bool:
        return task.tests in now.changes_since(tree)

    session = work(
        bench,
        role,
        "strengthen",
        tree,
        prompt,
        may_write=lambda path: None if path == task.tests else f"Write only {task.tests}.",
        small_cap=300,
        finished=has_written,
    )
    blocks = [block for block in read_files(session.text, [task.tests]) if team.recipe.is_test(block.path)]
    if blocks:
        return blocks[-1].text if blocks[-1].closed else ""
    return session.tree.text(task.tests) if has_written(session.tree) else ""
