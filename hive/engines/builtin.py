"""The built-in Coder: the tool loop, and whole files or edits from a plain reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hive.roles.context import excerpts, project_map
from hive.roles.file_replies import edited, read_files
from hive.roles.workbench import Bench, work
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


@dataclass(frozen=True)
class Draft:
    tree: Tree
    refusals: list[str]
    engine: str = "llm"


def coder_prompt(bench: Bench, assignment: Assignment, room: int, *, tools: str) -> str:
    """`tools` is "none", "hive" or "own"."""
    team, task, tree = bench.team, bench.task, assignment.tree
    query = f"{task.title} {task.interface} {team.words.text}"
    # A small model copies the tests that it is shown, wrong ones too.
    shown = [*task.files, *([] if team.small else [task.tests]), *task.read, *assignment.neighbours]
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
        has_tests=task.tests in tree,
        edits=any(not file.whole or len(file.text) > 4000 for file in files if file.path in task.files),
        feedback=clip(assignment.feedback, room // 4),
        run=assignment.run,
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
    )
    # Once tools have written the files, an unlabelled block in the last word is only an illustration.
    untouched = [path for path in task.files if path not in session.tree.changes_since(assignment.tree)]
    files: dict[str, str] = {}
    refusals = list(session.refusals)
    for block in read_files(session.text, untouched):
        try:
            path = clean_relative(block.path)
            if not block.closed and session.cut_off:
                raise ValueError("the reply was cut off inside it; send less at a time")
            before = files.get(path, session.tree.text(path))
            whole = block.text.replace("\n", "\r\n") if "\r\n" in before else block.text
            files[path] = whole if (after := edited(before, block.text)) is None else after
        except (UnsafePath, ValueError) as error:
            refusals.append(f"{block.path[:200]} was not saved: {error}")
    paths = {*files, *session.tree.entries}
    clashes = {
        path for path in files for other in paths if f"{other}/".startswith(f"{path}/") and other != path
    }
    clashes |= {path for path in files for other in paths if path.startswith(f"{other}/")}
    refusals += [f"{path} was not saved: it would be both a file and a folder." for path in sorted(clashes)]
    return Draft(session.tree.with_files({path: files[path] for path in files.keys() - clashes}), refusals)
