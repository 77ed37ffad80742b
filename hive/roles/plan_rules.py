"""What makes a plan valid, and the order that code imposes on it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath
from typing import Any

from hive.recipes.ecosystems import ecosystem
from hive.recipes.manifests import FORMATS, BadManifest
from hive.recipes.recipe import Part, Recipe
from hive.repo.languages import BY_SUFFIX
from hive.repo.paths import real_name, suffix_of
from hive.roles.context import RoleContext
from hive.roles.given_change import as_one_task
from hive.roles.naming import free_test_path
from hive.roles.plan_basis import PlanBasis
from hive.roles.plan_evidence import has_own_evidence, settle_evidence
from hive.roles.replies.objects import InvalidReply
from hive.storage.records import Launch, PlannedTask, ProofCommand
from hive.text import one_line
from hive.workspace.paths import UnsafePath, clean_relative
from hive.workspace.trees import Tree

# An id names files, and results/verification-*.json is taken. So is the id of a repair.
_ID = re.compile(r"(?!(?i:verification|repair\d+)\b)[A-Za-z0-9][A-Za-z0-9_-]{0,31}")
_LOOPBACK_URL = re.compile(r"http://(127\.0\.0\.1|localhost):\d{2,5}(/\S*)?")
_SCAFFOLD = re.compile(r"(.*/)?(__init__\.py|\.gitignore|tsconfig\.json)")


@dataclass(frozen=True)
class Plan:
    tasks: list[PlannedTask]  # each after those that it depends on
    launch: Launch | None


def checked_plan(reply: dict[str, Any], basis: PlanBasis, context: RoleContext) -> Plan:
    if len(reply["tasks"]) > (most := context.settings.orchestrator.max_children):
        raise InvalidReply(f"A plan may have at most {most} tasks.")
    written = [fields.get("id") or f"T{number}" for number, fields in enumerate(reply["tasks"], 1)]
    ids = {name: name if _ID.fullmatch(name) else f"task{number}" for number, name in enumerate(written, 1)}
    if len({name.lower() for name in ids.values()}) < len(written):
        raise InvalidReply("Two tasks have the same id.")
    tasks = [
        _task(fields, ids, name, basis, context) for name, fields in zip(written, reply["tasks"], strict=True)
    ]
    settle_evidence(tasks, reply["tasks"], basis, context)
    if basis.head:
        tasks = [as_one_task(tasks, basis.head, basis.tree, context.recipe)]
    # Accepted work that is planned again is not done again, unless it is all that a repair consists of.
    repeats = [
        task for task in tasks if _twin(task, basis.accepted) and not basis.uncovered & {*task.requirements}
    ]
    tasks = [task for task in tasks if task not in repeats] or tasks
    if problems := [*_graph_problems(tasks, basis), *_coverage_problems(tasks, basis, context)]:
        raise InvalidReply("\n".join(problems[:10]))
    launch = _launch(reply.get("run"), context)
    return Plan(_keyed(_ordered(tasks, basis, context), basis, context.recipe), launch)


def _task(
    fields: dict[str, Any], ids: dict[str, str], name: str, basis: PlanBasis, context: RoleContext
) -> PlannedTask:
    role = context.roles.get(fields.get("role", "").lower().replace("reasonix", "") or "coder")
    if not role or not role.assignable:
        roles = ", ".join(role.name for role in context.roles.values() if role.assignable)
        raise InvalidReply(f"Task {name}: the role must be one of {roles}.")
    try:
        listed = (
            real_name(path, basis.tree.entries) for path in fields.get("files", []) if not path.endswith("/")
        )
        paths = [path if path in basis.tree else clean_relative(path) for path in listed]
        paths += [target for path in paths if (target := basis.tree.resolved(path)) in basis.tree]
        tests = clean_relative(fields["tests"].split("\n")[0]) if fields.get("tests") else ""
        part = context.recipe.part_for([*paths, tests])
        runtime, dev = checked_packages(fields, part, context.recipe)
    except (UnsafePath, BadManifest) as error:
        raise InvalidReply(f"Task {name}: {error}") from error
    recipe = context.recipe
    adds_tests = bool(context.brief and context.brief.kind == "tests")
    # An old test among the files is to be changed or moved, and a new one beside it is where it moves to.
    if not tests and (adds_tests or not any(path in basis.tree for path in filter(recipe.is_test, paths))):
        tests = next(filter(recipe.is_test, paths), "")
    tests = "" if not role.tests else tests if tests in basis.tree else _where_it_runs(tests, recipe)
    if tests and not recipe.is_test(tests):
        raise InvalidReply(
            f"Task {name}: `tests` must be one test file, named like {part.rooted(part.test_example)}."
        )
    is_new_project = not (context.existing or basis.version > 1)
    files = [
        path
        for path in dict.fromkeys(paths)
        if not (is_new_project and (recipe.is_test(path) or recipe.configures_runner(path)))
        and not (path == tests and (adds_tests or path not in basis.tree))
    ]
    if inside := [
        each for each in basis.tree.submodules if any(f"{path}/".startswith(f"{each}/") for path in paths)
    ]:
        raise InvalidReply(
            f"Task {name}: {inside[0]} is a submodule, another repository, and cannot be changed."
        )
    if role.tests and not (files or tests or runtime or dev):
        raise InvalidReply(f"Task {name} has no files to write.")
    return PlannedTask(
        key=ids[name],
        id=ids[name],
        plan=basis.plan,
        version=basis.version,
        title=one_line(fields["title"], 200) or ids[name],
        role=role.name,
        files=files,
        tests=tests,
        depends_on=[ids.get(other, other) for other in dict.fromkeys(fields.get("depends_on", []))],
        requirements=sorted(set(fields.get("requirements", []))),
        interface=fields.get("interface", ""),
        packages=runtime,
        dev_packages=dev,
        read=[path for path in fields.get("read", []) if path in basis.tree],
        commit=one_line(fields.get("commit", ""), 200),
        proofs=[
            ProofCommand(each["requirement"], each["command"])
            for each in fields.get("proofs", [])
            if each["command"]
        ],
    )


def checked_packages(fields: dict[str, Any], part: Part, recipe: Recipe) -> tuple[list[str], list[str]]:
    """Those that the program needs, and those for development. A known test tool is one wherever it was listed."""
    language, listed, dev = (
        ecosystem(part.ecosystem),
        fields.get("packages", []),
        fields.get("dev_packages", []),
    )
    for entry in (*listed, *dev):
        if recipe.is_stack:
            for manifest in filter(None, map(FORMATS.get, part.manifests[:1])):
                manifest.name_of(entry)
        elif not language.is_package(entry):
            raise BadManifest(f"{entry!r} is not a published package, written as {language.package_format}.")
    tools = [entry for entry in listed if language.is_dev_package(entry) and entry not in dev]
    return [entry for entry in listed if entry not in (*tools, *dev)], [*dev, *tools]


def _where_it_runs(path: str, recipe: Recipe) -> str:
    """A test file that the project's own command would pass over goes where that command looks."""
    part = recipe.part_for([path])
    if not (path and part.test_folders) or any(
        part.local(path).startswith(f"{each}/") for each in part.test_folders
    ):
        return path
    home = next((each for each in part.test_folders if "test" in each), part.test_folders[0])
    return part.rooted(f"{home}/{PurePosixPath(path).name}")


def _twin(task: PlannedTask, others: Sequence[PlannedTask]) -> PlannedTask | None:
    same = (
        other for other in others if (other.id, other.title, other.files) == (task.id, task.title, task.files)
    )
    return next(same, None)


def _graph_problems(tasks: list[PlannedTask], basis: PlanBasis) -> Iterator[str]:
    planned, finished = {task.id for task in tasks}, {task.id for task in basis.accepted}
    for task in tasks:
        if dangling := sorted(set(task.depends_on) - planned - finished):
            yield f"Task {task.id} depends on {dangling[0]}, which is not in the plan."
        # A repair of T1 may itself be called T1. Accepted work is in every new task's tree anyway.
        repaired = {task.id} & finished
        task.depends_on = [other for other in task.depends_on if other in planned - repaired]
    try:
        TopologicalSorter({task.id: task.depends_on for task in tasks}).prepare()
    except CycleError as error:
        yield f"The dependencies form a cycle: {' -> '.join(error.args[1])}."
    paths = {path for task in tasks for path in (*task.files, task.tests) if path} | basis.tree.entries.keys()
    folders = {str(parent) for path in paths for parent in PurePosixPath(path).parents}
    for path in sorted(paths & folders):
        yield f"{path} is a folder. List the files in it."


def _coverage_problems(tasks: list[PlannedTask], basis: PlanBasis, context: RoleContext) -> Iterator[str]:
    total = len(context.brief.requirements) if context.brief else 0
    for task in tasks:
        if unknown := [number for number in task.requirements if not 1 <= number <= total]:
            yield f"Task {task.id} names requirement {unknown[0]}, but they run from 1 to {total}."

    def needs_proof(number: int) -> bool:
        settled = context.brief.settled_as(number) if context.brief else ""
        return (
            basis.needs_tests
            and number in basis.uncovered
            and not (settled == "inspected" or (settled and basis.is_guarded))
        )

    for number in sorted(basis.uncovered | basis.owed):
        covering = [task for task in tasks if number in task.requirements]
        if not covering:
            yield f"No task covers requirement {number}."
        elif needs_proof(number) and not any(has_own_evidence(task, number) for task in covering):
            yield f"Requirement {number} needs a task that has `tests`, or nothing can show that it is met."


def _launch(run: dict[str, str] | None, context: RoleContext) -> Launch | None:
    if not (run and run["command"]):
        is_program = context.brief and context.brief.kind in ("cli", "web")
        if is_program and context.policies["planner"].plans_the_launch and not context.existing:
            raise InvalidReply("`run` is missing: give the command that starts the program.")
        return None
    if run.get("url") and not _LOOPBACK_URL.fullmatch(run["url"]):
        raise InvalidReply("`run.url` must look like http://127.0.0.1:8000/.")
    return Launch(run["command"].removeprefix("$ "), run.get("url", ""))


def _ordered(tasks: list[PlannedTask], basis: PlanBasis, context: RoleContext) -> list[PlannedTask]:
    """Scaffolding first, a task that only verifies last, and two owners of one file one after the other."""
    by_id = {task.id: task for task in tasks}
    needed = {other for task in tasks for other in task.depends_on}
    roots = [task for task in tasks if not task.depends_on]
    scaffolds = [
        task.id
        for task in roots
        if not task.tests
        and any(context.recipe.is_manifest(path) or _SCAFFOLD.fullmatch(path) for path in task.files)
    ]
    checkers = [t.id for t in tasks if not (context.roles[t.role].tests or t.files or t.id in needed)]
    for task in tasks:
        if task.id in checkers:
            task.depends_on = [other for other in by_id if other not in checkers]
        elif not task.depends_on and task.id not in scaffolds:
            task.depends_on = list(scaffolds)
    order = [by_id[name] for name in TopologicalSorter({t.id: t.depends_on for t in tasks}).static_order()]
    last_owner: dict[str, str] = {}
    for task in order:
        # The project's own tool writes a package into its manifest and its lock file, which cannot be merged.
        declares = (task.packages or task.dev_packages) and not context.recipe.is_stack
        for path in (
            *map(str.lower, task.files),
            *([task.tests.lower()] if task.tests in basis.tree else ()),
            *([context.recipe.part_for(task.files).label] if declares else ()),
        ):
            if (owner := last_owner.get(path, task.id)) != task.id and owner not in task.depends_on:
                task.depends_on.append(owner)
            last_owner[path] = task.id
    return order


def _keyed(tasks: list[PlannedTask], basis: PlanBasis, recipe: Recipe) -> list[PlannedTask]:
    """Give each task its key. Its tests join an old file, or get a new one that replaces nobody else's."""
    keys: dict[str, str] = {}
    taken = {
        PurePosixPath(path).name.lower()
        for path in (*basis.tree.entries, *basis.reserved, *(basis.head.entries if basis.head else ()))
    }
    accepted = {task.key for task in basis.accepted}
    result = []
    for task in tasks:
        task.key = task.id if basis.plan == 1 else f"{task.id}.{basis.plan}"
        task.depends_on = [keys[other] for other in task.depends_on]
        twin = _twin(task, basis.unfinished)
        if (
            twin
            and twin.requirements == task.requirements
            and {*twin.depends_on} - accepted == {*task.depends_on}
        ):
            task = twin
        elif (
            (old := basis.hindered) and {*old.files} < {*task.files} and old.requirements == task.requirements
        ):
            task.widens, task.tests, task.interface = old.key, old.tests, task.interface or old.interface
        elif task.tests and not (basis.joins_tests and _can_join(task.tests, basis.tree, recipe)):
            task.tests = free_test_path(task.tests, taken, "request" if basis.head else "")
        taken.add(PurePosixPath(task.tests).name.lower())
        keys[task.id] = task.key
        result.append(task)
    return result


def _can_join(path: str, tree: Tree, recipe: Recipe) -> bool:
    """Only where code can tell the new cases from the old."""
    return path in tree and bool(recipe.part_for([path]).test_pattern) and suffix_of(path) in BY_SUFFIX
