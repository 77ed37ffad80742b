"""The built-in Coder: the tool loop, and whole files or edits from a plain reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hive.roles.replies.edits import PlainReply
from hive.roles.replies.files import prose, read_files
from hive.roles.runner import RoleCall, RoleReply
from hive.roles.task_context import TaskContext
from hive.text import clip
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class Assignment:
    """One attempt's instructions, whichever engine carries them out."""

    tree: Tree
    may_write: Callable[[str], str | None]
    neighbours: Sequence[str] = ()  # the files of the task's dependencies
    feedback: str = ""
    run: str = ""  # the command that has to start the program
    shows_commands: bool = False  # the user gave `$ command` examples
    notes: str = ""  # from the last attempt
    head: Tree | None = None  # what the task started from
    declare: Callable[[Tree, Sequence[str], bool], Tree] | None = None


@dataclass(frozen=True)
class Draft:
    tree: Tree
    refusals: list[str]
    engine: str = "llm"
    remarks: str = ""
    unfinished: Sequence[str] = ()  # its calls, if it was stopped before it was done


def coder_prompt(attempt: TaskContext, assignment: Assignment, room: int, *, tools: str) -> str:
    """`tools` is "none", "hive" or "own"."""
    context, task, tree = attempt.context, attempt.task, assignment.tree
    query = f"{task.title} {task.interface} {context.words.text}"
    # Code that is written without seeing the tests is a second, independent reading of the request.
    hides_tests = not context.policies[task.role].reads_tests or (
        tools == "hive" and _is_blank(attempt, assignment)
    )
    is_joined = task.tests in attempt.installable
    tests = [] if hides_tests or is_joined else [task.tests]
    own, others = [*task.files, *tests, *task.mends.values()], [*task.read, *assignment.neighbours]
    # The tester's new tests in an old file are shown as a diff.
    own = [path for path in own if not (is_joined and tools == "hive" and path == task.tests)]
    unread = partial(attempt.opening.unread, task.role, room, tree, has_tools=tools == "hive")
    edited = ""
    if explored := attempt.explored(room, has_tools=tools == "hive"):
        then = tree.store.tree(explored.tree)
        files = attempt.unexplored(explored, tree, unread([*own, *others]), query, room // 2)
        passed = {task.tests, *(each.path for each in files)}
        changed = [
            path
            for path in tree.changes_since(then)
            if path in (*own, *others)
            and path in then
            and not (path in passed or attempt.opening.secrets.hides(path))
        ]
        edited = clip(tree.diff_since(then, changed), room // 4) if changed else ""
    elif tools == "hive":
        files = attempt.excerpts(tree, unread(own), query, room // 4)
        files += attempt.excerpts(
            tree,
            (path for path in unread(others) if path not in own),
            query,
            room // (2 if assignment.neighbours else 20),
        )
    else:
        files = attempt.excerpts(tree, unread([*own, *others]), query, room * 2 // 3)
    seen = [*attempt.opening.reading(task.role, room, has_tools=tools == "hive"), *files]
    unseen = (
        tree.entries.keys()
        - {file.path for file in seen}
        - {*context.stack.manifests, ".gitignore", task.tests}
    )
    return context.prompt(
        task.role,
        f"{task.role}/task.md",
        "coder/task.md",
        task=task,
        files=files,
        project=attempt.opening.map_of(tree, room // 2, has_tools=tools == "hive") if unseen else "",
        has_changed=attempt.installable.sha != context.origin,
        new_tests=tree.diff_since(attempt.installable, [task.tests]) if is_joined and not hides_tests else "",
        edited=edited,
        earlier=assignment.notes,
        findings={name: clip(output, room // 8) for name, output in task.clears.items()},
        has_tests=task.tests in tree and not hides_tests,
        edits=any(len(tree.text(path)) > 4000 for path in task.files if path in tree)
        or any(not file.whole for file in seen if file.path in task.files),
        feedback=clip(assignment.feedback, room // 4),
        run=assignment.run,
        shows_commands=assignment.shows_commands,
        tools=tools,
    )


def write_code(attempt: TaskContext, assignment: Assignment) -> Draft:
    is_retry = bool(assignment.feedback) or attempt.task.plan > 1
    attempt = attempt.seated(attempt.task.role, is_retry=is_retry)
    context, task, start = attempt.context, attempt.task, assignment.tree
    call = RoleCall(
        task.role,
        f"{attempt.key}.coder",
        "code",
        lambda room, has_tools: coder_prompt(
            attempt, assignment, room, tools="hive" if has_tools else "none"
        ),
        attempt.workplace(start, assignment.may_write, head=assignment.head, declare=assignment.declare),
        task,
        is_retry=is_retry,
    )
    draft = attempt.run(call, lambda reply: _drafted(attempt, reply, start))
    new = dict(draft.tree.texts(path for path in task.files if path not in start))
    mended = {path: context.policies[task.role].mended(path, new[path], context.words.text) for path in new}
    return replace(draft, tree=draft.tree.with_files(dict(mended.items() - new.items())))


def _is_blank(attempt: TaskContext, assignment: Assignment) -> bool:
    """The first try at a task of the first plan, in a new project, with none of its files there yet."""
    task = attempt.task
    is_first = not (assignment.feedback or attempt.context.existing or task.plan > 1)
    return is_first and not any(path in assignment.tree for path in task.files)


def _drafted(attempt: TaskContext, reply: RoleReply, start: Tree) -> Draft:
    recipe, tree, refusals = attempt.context.recipe, reply.tree, list(reply.refusals)
    # Once a tool has written, the blocks of the closing reply are prose. A package that was added is no writing.
    written = [
        path
        for path in tree.changes_since(start)
        if path in attempt.task.files or not recipe.is_manifest(path)
    ]
    if not written:
        plain = PlainReply(tree, attempt.editor, attempt.task.files, recipe.ignored)
        tree = plain.apply(reply.text, cut_off=reply.cut_off)
        refusals += plain.refusals
    is_bare = not written and any(
        block.lines.start == 0 and not block.is_labelled
        for block in read_files(reply.text, attempt.task.files)
    )
    return Draft(tree, refusals, remarks="" if is_bare else prose(reply.text), unfinished=reply.unfinished)
