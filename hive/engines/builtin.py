"""The built-in Coder: the tool loop, and whole files or edits from a plain reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from hive import limits
from hive.i18n import english
from hive.recipes.recipe import Recipe
from hive.roles.excerpts import excerpts, project_map
from hive.roles.replies.files import edited, read_files
from hive.roles.runner import RoleCall, RoleReply
from hive.roles.task_context import TaskContext
from hive.text import clip
from hive.workspace.paths import UnsafePath, clean_relative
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


@dataclass(frozen=True)
class Draft:
    tree: Tree
    refusals: list[str]
    engine: str = "llm"


def coder_prompt(attempt: TaskContext, assignment: Assignment, room: int, *, tools: str) -> str:
    """`tools` is "none", "hive" or "own"."""
    context, task, tree = attempt.context, attempt.task, assignment.tree
    query = f"{task.title} {task.interface} {context.words.text}"
    # Code that is written without seeing the tests is a second, independent reading of the request.
    hides_tests = not context.policies[task.role].reads_tests or (
        tools == "hive" and _is_blank(attempt, assignment)
    )
    shown = [*task.files, *([] if hides_tests else [task.tests]), *task.read, *assignment.neighbours]
    files = excerpts(tree, shown, query, room * 2 // 3)
    unseen = (
        tree.entries.keys()
        - {file.path for file in files}
        - {*context.stack.manifests, ".gitignore", task.tests}
    )
    return context.prompt(
        task.role,
        f"{task.role}/task.md",
        "coder/task.md",
        task=task,
        files=files,
        project=project_map(tree, query, room // 12) if unseen else "",
        has_tests=task.tests in tree and not hides_tests,
        edits=any(not file.whole or len(file.text) > 4000 for file in files if file.path in task.files),
        feedback=clip(assignment.feedback, room // 4),
        run=assignment.run,
        shows_commands=assignment.shows_commands,
        tools=tools,
    )


def write_code(attempt: TaskContext, assignment: Assignment) -> Draft:
    context, task, start = attempt.context, attempt.task, assignment.tree
    call = RoleCall(
        task.role,
        f"{attempt.key}.coder",
        "code",
        lambda room, has_tools: coder_prompt(
            attempt, assignment, room, tools="hive" if has_tools else "none"
        ),
        task,
        attempt.workplace(start, assignment.may_write, is_blank=_is_blank(attempt, assignment)),
        is_retry=bool(assignment.feedback) or task.plan > 1,
    )
    draft = attempt.run(call, lambda reply: _with_plain_files(reply, start, task.files, context.recipe))
    new = dict(draft.tree.texts(path for path in task.files if path not in start))
    mended = {path: context.policies[task.role].mended(path, new[path], context.words.text) for path in new}
    return Draft(draft.tree.with_files(dict(mended.items() - new.items())), draft.refusals)


def _is_blank(attempt: TaskContext, assignment: Assignment) -> bool:
    """The first try at a task of the first plan, in a new project, with none of its files there yet."""
    task = attempt.task
    is_first = not (assignment.feedback or attempt.context.existing or task.plan > 1)
    return is_first and not any(path in assignment.tree for path in task.files)


def _with_plain_files(reply: RoleReply, start: Tree, planned: Sequence[str], recipe: Recipe) -> Draft:
    tree = reply.tree or start
    # Once tools have written a file, an unlabelled block in the last word is only an illustration.
    written = tree.changes_since(start)
    blocks = read_files(reply.text, [path for path in planned if path not in written])
    if len(blocks) > limits.CHANGED_FILES:
        return Draft(tree, [english("The reply holds more than {count} files.", count=limits.CHANGED_FILES)])
    generated = GitIgnoreSpec.from_lines(recipe.ignored)
    paths = set(tree.entries)
    folders = {str(parent) for path in paths for parent in PurePosixPath(path).parents}
    files: dict[str, str] = {}
    refusals = list(reply.refusals)
    for block in blocks:
        try:
            path = clean_relative(block.path)
            parents = set(map(str, PurePosixPath(path).parents))
            if not block.closed and reply.cut_off:
                raise ValueError(english("the reply was cut off inside it; send less at a time"))
            if inside := parents & start.submodules.keys():
                raise ValueError(
                    english(
                        "{path} is in the submodule {name}, which is another repository.",
                        path=path,
                        name=min(inside),
                    )
                )
            if path in folders or parents & paths:
                raise ValueError(english("one path cannot be both a file and a folder"))
            if generated.match_file(path) and path not in planned and path not in paths:
                continue
            before = files.get(path, tree.text(path))
            whole = block.text.replace("\n", "\r\n") if "\r\n" in before else block.text
            files[path] = whole if (after := edited(before, block.text)) is None else after
            paths.add(path)
            folders |= parents
        except (UnsafePath, ValueError) as error:
            refusals.append(english("{path} was not saved: {why}", path=block.path[:200], why=error))
    return Draft(tree.with_files(files), refusals)
