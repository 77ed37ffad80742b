"""The tester writes a task's tests without seeing the code that they will judge."""

from collections.abc import Sequence

from hive.roles.context import excerpts
from hive.roles.file_replies import read_files
from hive.roles.workbench import Bench, work
from hive.storage.records import Ruling
from hive.workspace.trees import Tree


def write_tests(
    bench: Bench,
    label: str,
    base: Tree,
    neighbours: Sequence[str],
    *,
    previous: str = "",
    complaint: str = "",
    rulings: Sequence[Ruling] = (),
) -> tuple[str, bool]:
    """The test file's text, or "", and whether the reply was cut off inside it."""
    team, task = bench.team, bench.task
    role = team.roles["tester"]

    def prompt(room: int, has_tools: bool) -> str:
        shown = [*task.files, *task.read, *neighbours]
        return team.prompt(
            role,
            "tester/task.md",
            task=task,
            files=excerpts(base, shown, f"{task.title} {task.interface}", room * 2 // 3),
            module=task.files[0].removeprefix("src/").rpartition(".")[0].replace("/", ".")
            if task.files
            else "",
            previous=previous,
            complaint=complaint,
            rulings=rulings,
            has_tools=has_tools,
        )

    def written(tree: Tree) -> str:
        # Code may have given the tests another name than the plan did.
        paths = [path for path in tree.changes_since(base) if team.recipe.is_test(path)]
        return tree.text(task.tests if task.tests in paths else paths[0]) if paths else ""

    session = work(
        bench,
        role,
        label,
        base,
        prompt,
        may_write=lambda path: (
            None if team.recipe.is_test(path) and path not in base else f"Write only {task.tests}."
        ),
        small_cap=300,
        again=bool(complaint or rulings),
        finished=lambda tree: bool(written(tree)),
    )
    blocks = [block for block in read_files(session.text, [task.tests]) if team.recipe.is_test(block.path)]
    if block := next((b for b in reversed(blocks) if b.path == task.tests), blocks[0] if blocks else None):
        return block.text, not block.closed
    return written(session.tree), False
