"""The built-in Coder: the tool loop, and whole files or edits from a plain reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from hive import limits
from hive.engines.mending import mended
from hive.i18n import english
from hive.recipes.recipe import Recipe
from hive.roles.context import excerpts, project_map
from hive.roles.file_replies import edited, read_files
from hive.roles.workbench import Bench, Session, work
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


def coder_prompt(bench: Bench, assignment: Assignment, room: int, *, tools: str) -> str:
    """`tools` is "none", "hive" or "own"."""
    team, task, tree = bench.team, bench.task, assignment.tree
    query = f"{task.title} {task.interface} {team.words.text}"
    # A small model copies the tests that it is shown, wrong ones too. A larger one needs them only once
    # they fail: until then, code and tests that agree are two readings of the request.
    hides_tests = team.small or (tools == "hive" and _is_blank(bench, assignment))
    shown = [*task.files, *([] if hides_tests else [task.tests]), *task.read, *assignment.neighbours]
    files = excerpts(tree, shown, query, room * 2 // 3)
    unseen = (
        tree.entries.keys()
        - {file.path for file in files}
        - {*team.stack.manifests, ".gitignore", task.tests}
    )
    return team.prompt(
        team.roles[task.role],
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


def write_code(bench: Bench, assignment: Assignment) -> Draft:
    task = bench.task
    session = work(
        bench,
        bench.team.roles[task.role],
        "coder",
        assignment.tree,
        lambda room, has_tools: coder_prompt(bench, assignment, room, tools="hive" if has_tools else "none"),
        may_write=assignment.may_write,
        small_cap=600,
        again=bool(assignment.feedback) or task.plan > 1,
        blank=_is_blank(bench, assignment),
    )
    draft = _with_plain_files(session, assignment.tree, task.files, bench.team.recipe)
    if not bench.team.small:
        return draft
    new = [path for path in task.files if path.endswith(".py") and path not in assignment.tree]
    written = draft.tree.texts(path for path in new if path in draft.tree)
    files = {path: mended(text, bench.team.words.text) for path, text in written}
    return Draft(draft.tree.with_files(files), draft.refusals)


def _is_blank(bench: Bench, assignment: Assignment) -> bool:
    """The first try at a task of the first plan, in a new project, with none of its files there yet."""
    task = bench.task
    is_first = not (assignment.feedback or bench.team.existing or task.plan > 1)
    return is_first and not any(path in assignment.tree for path in task.files)


def _with_plain_files(session: Session, start: Tree, planned: Sequence[str], recipe: Recipe) -> Draft:
    # Once tools have written a file, an unlabelled block in the last word is only an illustration.
    written = session.tree.changes_since(start)
    blocks = read_files(session.text, [path for path in planned if path not in written])
    if len(blocks) > limits.CHANGED_FILES:
        return Draft(
            session.tree, [english("The reply holds more than {count} files.", count=limits.CHANGED_FILES)]
        )
    generated = GitIgnoreSpec.from_lines(recipe.ignored)
    paths = set(session.tree.entries)
    folders = {str(parent) for path in paths for parent in PurePosixPath(path).parents}
    files: dict[str, str] = {}
    refusals = list(session.refusals)
    for block in blocks:
        try:
            path = clean_relative(block.path)
            parents = set(map(str, PurePosixPath(path).parents))
            if not block.closed and session.cut_off:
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
            before = files.get(path, session.tree.text(path))
            whole = block.text.replace("\n", "\r\n") if "\r\n" in before else block.text
            files[path] = whole if (after := edited(before, block.text)) is None else after
            paths.add(path)
            folders |= parents
        except (UnsafePath, ValueError) as error:
            refusals.append(english("{path} was not saved: {why}", path=block.path[:200], why=error))
    return Draft(session.tree.with_files(files), refusals)
