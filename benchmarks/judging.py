"""Setting a task's tree up by HIVE's recipes, and running the withheld tests on a patch, in the sandbox."""

import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.contenders import sandbox
from benchmarks.results import Verdict
from benchmarks.spellings import cases_by_name
from benchmarks.tasks import Instance, patched, tree_at
from hive.errors import Stopped
from hive.recipes.cases import Case, TestRun
from hive.recipes.checkouts import InstallError
from hive.recipes.environments import Environments
from hive.recipes.proof import unhurried, why_unloadable
from hive.recipes.recipe import Recipe
from hive.recipes.runner import run_tests
from hive.recipes.search import Search
from hive.recipes.stacks import built_in_stacks, choose_stack
from hive.settings.schema import Settings
from hive.text import one_line
from hive.workspace import projects
from hive.workspace.git import GitError
from hive.workspace.trees import Tree


def environments_for(name: str, source: Path, commit: str, tree: Tree) -> Environments:
    """With the recipe that suits the tree best. Only those of one `name` share downloads and checkouts."""
    stack, folder = choose_stack(built_in_stacks(), "", tree, ""), tree.store.folder.parent
    repository = projects.describe(tree.store, source, commit)
    environments = Environments(
        stack.recipe, sandbox(), Settings(), folder, existing=True, name=name, repository=repository
    )
    search = Search(environments, tree, stack, folder, trusts_working_files=False)
    return environments if search.needs_no_search() else replace(environments, recipe=search.find().recipe)


def judge(instance: Instance, source: Path, commit: str, patch: bytes) -> Verdict:
    names = list(dict.fromkeys([*instance.fail_to_pass, *instance.pass_to_pass]))
    with tempfile.TemporaryDirectory(prefix="judge-") as folder:
        base = tree_at(source, commit, Path(folder, "store"))
        try:
            tests = patched(base, instance.test_patch.encode())
            reference = patched(base, (instance.patch or "").encode())
        except GitError as error:
            raise Stopped(f"a patch of the task does not apply: {error}") from None
        # The work does not choose its judge, and a library's base has nothing to prove a recipe on.
        name = f"judge {instance.instance_id} {commit}"
        environments = environments_for(name, source, commit, _with_tests(reference, base, tests, reference))
        work = _without_own_tests(patched(base, patch), base, environments.recipe)
        run = _run(
            environments, _with_tests(work, base, tests, reference), list(tests.changes_since(base)), names
        )
    found = cases_by_name(names, run.cases)
    failed = [name for name in names if not _holds(found[name], may_skip=name not in instance.fail_to_pass)]
    absent = [name for name in failed if not found[name]]
    trouble = why_unloadable(run) if failed else ""
    problem = (
        f"{len(absent)} tests did not run, such as {absent[0]}. {one_line(trouble, 160)}" if absent else ""
    )
    messages = (f"{name}\n{case.message}" for name in failed[:20] for case in found[name] if not case.passed)
    return Verdict(len(names), failed, problem.strip(), "\n\n".join([trouble, *messages]).strip())


def _holds(cases: list[Case], *, may_skip: bool) -> bool:
    """SWE-bench lists expected failures among the tests that go on passing, and they are reported as skipped."""
    return (
        bool(cases)
        and not any(case.failed for case in cases)
        and (may_skip or any(case.passed for case in cases))
    )


def _without_own_tests(work: Tree, base: Tree, recipe: Recipe) -> Tree:
    """A contender's test may share a name with a withheld one, and then neither would compile."""
    return work.overlay(
        {path: base.entries.get(path) for path in work.changes_since(base) if recipe.is_test(path)}
    )


def _with_tests(work: Tree, base: Tree, tests: Tree, reference: Tree) -> Tree:
    """The withheld files replace the work's. One that the reference changes too holds code as well, and is merged."""
    changes, shared = tests.changes_since(base), reference.changes_since(base)
    for path, entry in changes.items():
        if entry and path in shared and path in base and path in work:
            changes[path] = base.store.merged(base.entries[path], work.entries[path], entry)
    return work.overlay(changes)


def _run(environments: Environments, tree: Tree, withheld: list[str], names: list[str]) -> TestRun:
    """The withheld files first: in the whole suite, one that does not compile can stop the others."""
    recipe = environments.recipe
    files = [path for path in withheld if recipe.is_test(path)]
    try:
        with environments.set_up(tree, fresh=True) as checkout:
            run = (
                run_tests(unhurried(environments, checkout), recipe, tree, only=files) if files else TestRun()
            )
            if not (run.timed_out or all(cases_by_name(names, run.cases).values())):
                environments.lay_out(checkout, tree)
                rest, known = (
                    run_tests(unhurried(environments, checkout), recipe, tree),
                    {c.id for c in run.cases},
                )
                run += replace(rest, cases=[case for case in rest.cases if case.id not in known])
            return run
    except InstallError as error:
        return TestRun(problem="The set-up fails.", output=str(error))
