"""The tester writes a task's tests without seeing the code that they will judge."""

from collections.abc import Callable, Sequence

from hive.roles.excerpts import excerpts
from hive.roles.replies.files import read_files
from hive.roles.runner import Prompt, RoleCall, RoleReply
from hive.roles.task_context import TaskContext
from hive.storage.records import Ruling, Survivor
from hive.workspace.trees import Tree


def write_tests(
    attempt: TaskContext,
    label: str,
    base: Tree,
    neighbours: Sequence[str],
    *,
    previous: str = "",
    complaint: str = "",
    rulings: Sequence[Ruling] = (),
) -> tuple[str, bool]:
    """The test file's text, or "", and whether the reply was cut off inside it."""
    context, task = attempt.context, attempt.task

    def prompt(room: int, has_tools: bool) -> str:
        shown = [*task.files, *task.read, *neighbours]
        return context.prompt(
            "tester",
            "tester/task.md",
            task=task,
            files=excerpts(base, shown, f"{task.title} {task.interface}", room * 2 // 3),
            module=[*task.files, ""][0].removeprefix("src/").rpartition(".")[0].replace("/", "."),
            previous=previous,
            complaint=complaint,
            rulings=rulings,
            has_tools=has_tools,
        )

    def is_new_test(path: str) -> bool:
        return context.recipe.is_test(path) and path not in base

    return _ask(attempt, label, base, prompt, is_new_test, is_retry=bool(complaint or rulings))


def write_more_tests(attempt: TaskContext, tree: Tree, survivors: Sequence[Survivor]) -> str:
    """With --thorough it now sees the code, and the bugs that its tests missed."""
    context, task = attempt.context, attempt.task
    shown = survivors[: context.policies["tester"].most_survivors]

    def prompt(room: int, has_tools: bool) -> str:
        paths = [task.tests, *dict.fromkeys(each.file for each in shown)]
        files = excerpts(tree, paths, " ".join(each.before for each in shown), room * 2 // 3)
        return context.prompt("tester", "tester/survivors.md", task=task, files=files, survivors=shown)

    text, cut_off = _ask(attempt, "strengthen", tree, prompt, lambda path: path == task.tests)
    return "" if cut_off else text


def _ask(
    attempt: TaskContext,
    label: str,
    base: Tree,
    prompt: Prompt,
    may_write: Callable[[str], bool],
    *,
    is_retry: bool = False,
) -> tuple[str, bool]:
    tests, recipe = attempt.task.tests, attempt.context.recipe

    def written(tree: Tree) -> str:
        # Code may have given the tests another name than the plan did.
        paths = [path for path in tree.changes_since(base) if recipe.is_test(path)]
        return tree.text(tests if tests in paths else paths[0]) if paths else ""

    def read(reply: RoleReply) -> tuple[str, bool]:
        blocks = [block for block in read_files(reply.text, [tests]) if recipe.is_test(block.path)]
        if block := next(
            (each for each in reversed(blocks) if each.path == tests), blocks[0] if blocks else None
        ):
            return block.text, not block.closed
        return written(reply.tree or base), False

    place = attempt.workplace(
        base,
        lambda path: None if may_write(path) else f"Write only {tests}.",
        is_finished=lambda tree: bool(written(tree)),
    )
    call = RoleCall(
        "tester", f"{attempt.key}.{label}", "tests", prompt, attempt.task, place, is_retry=is_retry
    )
    return attempt.run(call, read)
