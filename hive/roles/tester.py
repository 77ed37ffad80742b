"""The tester writes a task's tests without seeing the code that they will judge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from hive.gates.static.protected import in_test_folder, is_test_material
from hive.recipes.recipe import Recipe
from hive.repo.excerpts import Excerpt
from hive.roles.plan_evidence import needs_no_test
from hive.roles.replies.edits import PlainReply
from hive.roles.replies.files import prose, read_files
from hive.roles.runner import Prompt, RoleCall, RoleReply
from hive.roles.task_context import TaskContext
from hive.storage.records import Issue, Ruling, Survivor
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class Offer:
    tree: Tree  # with whatever the role wrote
    remarks: str
    refusals: list[str]


def write_tests(
    attempt: TaskContext,
    label: str,
    start: Tree,
    neighbours: Sequence[str],
    *,
    previous: str = "",
    complaint: str = "",
    rulings: Sequence[Ruling] = (),
    objections: Sequence[Issue] = (),
) -> Offer:
    """`start` holds the tester's own work so far, and none of the Coder's."""
    attempt = attempt.seated("tester", is_retry=bool(complaint or rulings))
    context, task, old = attempt.context, attempt.task, attempt.installable
    otherwise = [number for number in task.requirements if needs_no_test(context.brief, task, number)]

    def prompt(room: int, has_tools: bool) -> str:
        return context.prompt(
            "tester",
            "tester/task.md",
            task=task,
            files=_files_to_show(attempt, neighbours, room, has_tools=has_tools),
            module=[*task.files, *task.subject, ""][0]
            .removeprefix("src/")
            .rpartition(".")[0]
            .replace("/", "."),
            joins=task.tests in old,
            shown_otherwise=[] if otherwise == task.requirements else otherwise,
            previous=previous,
            complaint=complaint,
            rulings=rulings,
            objections=objections,
            has_tools=has_tools,
        )

    return ask_for_tests(attempt, "tester", label, start, prompt, is_retry=bool(complaint or rulings))


def _files_to_show(
    attempt: TaskContext, neighbours: Sequence[str], room: int, *, has_tools: bool
) -> list[Excerpt]:
    """A little of the old tests shows their style. With tools, it can fetch the rest of anything."""
    context, task, old = attempt.context, attempt.task, attempt.installable
    reads_tests = context.policies["tester"].reads_tests
    examples = [task.tests] if task.tests in old else sibling_tests(context.recipe, old, task.tests)
    shown = [*task.files, *task.read, *neighbours] if reads_tests else task.files
    others = [
        path
        for path in attempt.opening.unread("tester", room, old, shown, has_tools=has_tools)
        if path not in examples
    ]
    query = f"{task.title} {task.interface} {context.words.text}"
    share = room // (4 if task.subject else 12)
    if explored := attempt.explored(room, has_tools=has_tools):
        code = filter(context.recipe.is_source, others)
        return attempt.unexplored(explored, old, [task.tests, *code], query, share)
    files = attempt.excerpts(old, examples, query, room // (14 if has_tools else 4)) if reads_tests else []
    left = share if has_tools else room // 2 - sum(len(each.text) for each in files)
    return files + attempt.excerpts(old, others, query, left)


def write_more_tests(
    attempt: TaskContext, label: str, tree: Tree, survivors: Sequence[Survivor], missed: Sequence[int] = ()
) -> Offer:
    """It now sees the code, and the faults that its tests did not notice."""
    context, task = attempt.context, attempt.task
    shown = survivors[: context.policies["tester"].most_survivors]

    def prompt(room: int, has_tools: bool) -> str:
        paths = [task.tests, *dict.fromkeys(each.file for each in shown)]
        query = " ".join(each.before for each in shown)
        files = attempt.excerpts(tree, paths, query, room // 8 if has_tools else room * 2 // 3)
        return context.prompt(
            "tester",
            "tester/survivors.md",
            task=task,
            files=files,
            survivors=shown,
            missed=missed,
            has_tools=has_tools,
        )

    return ask_for_tests(attempt, "tester", label, tree, prompt)


def ask_for_tests(
    attempt: TaskContext,
    role: str,
    label: str,
    start: Tree,
    prompt: Prompt,
    *,
    is_retry: bool = False,
    head: Tree | None = None,
) -> Offer:
    task, recipe = attempt.task, attempt.context.recipe

    def refusal(path: str) -> str | None:
        is_allowed = recipe.is_test(path) or is_support(attempt, path)
        return None if is_allowed else f"Write only {task.tests}, and fixtures or data for it."

    def read(reply: RoleReply) -> Offer:
        if reply.tree.sha != start.sha:
            return Offer(
                _under_its_name(reply.tree, start, task.tests, recipe), prose(reply.text), reply.refusals
            )
        # Code may have given the tests another name than the plan did.
        paths = [block.path for block in read_files(reply.text, [task.tests]) if recipe.is_test(block.path)]
        renamed = {} if task.tests in paths else dict.fromkeys(paths[:1], task.tests)
        plain = PlainReply(start, attempt.editor, [task.tests], recipe.ignored, renamed, trusts_guesses=True)
        tree = plain.apply(reply.text, cut_off=reply.cut_off)
        if task.tests.endswith(".py") and (
            whole := plain.unfinished.get(task.tests, "").rpartition("\ndef test")[0]
        ):
            tree, plain.refusals = attempt.editor.with_files(tree, {task.tests: f"{whole}\n"}), []
        return Offer(tree, prose(reply.text), plain.refusals)

    place = attempt.workplace(start, refusal, head=head)
    if role == "verifier":
        place = replace(place, open=attempt.set_up_offline)
    call = RoleCall(
        role,
        f"{attempt.key}.{label}",
        "tests",
        prompt,
        place,
        task if role == "tester" else None,
        is_retry=is_retry,
    )
    return attempt.run(call, read)


def is_support(attempt: TaskContext, path: str) -> bool:
    """Whether this can be a fixture or data for a task's tests."""
    recipe = attempt.context.recipe
    if path in attempt.task.files or recipe.is_manifest(path) or ".hive" in path.lower().split("/"):
        return False
    if recipe.configures_runner(path):
        return path.rpartition("/")[2] == "conftest.py"
    is_data = not recipe.is_source(path) and any(
        word in path.lower() for word in ("fixture", "test", "data", "golden")
    )
    return is_test_material(recipe, path) or (
        path not in attempt.installable and (in_test_folder(path) or is_data)
    )


def _under_its_name(tree: Tree, start: Tree, tests: str, recipe: Recipe) -> Tree:
    written = [path for path in tree.changes_since(start) if recipe.is_test(path) and path in tree]
    if not written or tests in written:
        return tree
    return tree.overlay({written[0]: start.entries.get(written[0]), tests: tree.entries[written[0]]})


def sibling_tests(recipe: Recipe, tree: Tree, path: str) -> list[str]:
    """One test file from the same folder, as an example of the project's style."""
    folder = path.rpartition("/")[0]
    siblings = (each for each in tree.entries if each.rpartition("/")[0] == folder and recipe.is_test(each))
    return [max(siblings, key=lambda each: SequenceMatcher(None, each, path).ratio(), default="")]
