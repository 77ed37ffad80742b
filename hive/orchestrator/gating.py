"""What one attempt may change, and the gates that its work has to pass, cheapest first."""

import posixpath
import shlex
from contextlib import suppress
from dataclasses import replace

from hive.gates.inspection import gutted, inspect
from hive.gates.scope import Scope, Work
from hive.gates.trial import try_out
from hive.i18n import english
from hive.orchestrator.job import Job
from hive.storage.records import Failure, GateResult, Suite
from hive.workspace.trees import Tree

_PROVIDED = ("README.md", ".gitignore", "__init__.py")


def scope_of(job: Job, start: Tree) -> Scope:
    """A script that a check of the user's runs is part of that check, unless it is the task's to write."""
    task, words = job.bench.task, list[str]()
    for command in job.demands.checks.commands:
        with suppress(ValueError):
            words += shlex.split(command)
    words += [posixpath.normpath(posixpath.join(job.bench.lab.focus, word)) for word in words]
    scripts = {word for word in words if word in job.demands.origin and word not in task.files}
    scripts |= {"Makefile"} if "make" in words and "Makefile" in start else set()
    created = {path for path in job.assembler.start.entries if path not in job.demands.origin}
    return Scope(task, job.assembler.recipe, start, job.owners, frozenset(scripts), frozenset(created))


def run_gates(job: Job, start: Tree, tree: Tree, work: Work, suite: Suite | None) -> GateResult:
    team, task, demands = job.bench.team, job.bench.task, job.demands
    if work.violations:
        return GateResult(Failure("scope", work.violations[0], "\n".join(work.violations[1:10])))
    if not (
        work.changes or work.packages or only_verifies(job) or (suite and suite.satisfied) or _tidies(job)
    ):
        return GateResult(
            Failure(
                "work",
                english("No file was changed. Write {files}.", files=", ".join(task.files) or "the code"),
            )
        )
    expected = [
        path for path in task.files if not (path.endswith(_PROVIDED) or team.recipe.is_manifest(path))
    ]
    if missing := [path for path in expected if path not in tree and path not in start]:
        return GateResult(
            Failure("work", english("Planned, but not written: {files}", files=", ".join(missing)))
        )
    tests = start.text(task.tests)
    failure = inspect(
        tree,
        start,
        team.recipe,
        demands.checks,
        words=team.words.text,
        tests=tests,
        unfinished=demands.unfinished,
    )
    if failure := failure or (
        gutted(tree, start, (path for path in work.changes if not team.recipe.is_lock_file(path)))
        if task.tests
        else None
    ):
        return GateResult(failure)
    own = {suite.path: suite.names} if suite else {}
    # A scaffold cannot be packaged yet: it names files that are still to come.
    repackaged = (
        team.recipe.is_stack
        and not demands.unfinished
        and any(path in team.stack.manifests for path in work.changes)
    )
    return try_out(
        job.bench.lab,
        tree,
        replace(demands, tests={**demands.tests, **own}, own=task.tests, fresh=repackaged),
    )


def only_verifies(job: Job) -> bool:
    task = job.bench.task
    return not task.files and not job.bench.team.roles[task.role].tests


def _tidies(job: Job) -> bool:
    """A tidy-up may rightly find nothing to do."""
    task = job.bench.task
    return not job.bench.team.roles[task.role].tests and all(path in job.base for path in task.files)
