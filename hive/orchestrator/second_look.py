"""The second look: a fresh verifier attacks the finished work. A finding counts only as a test that code sees fail."""

import re
from pathlib import PurePosixPath

from msgspec.structs import replace

from hive.attempts.joining import Unusable, joined, without
from hive.attempts.suites import red_check
from hive.gates.dynamic.nearby import nearby_tests
from hive.gates.static.protected import is_test_material
from hive.i18n import english
from hive.models.errors import ProviderError
from hive.orchestrator.context import BuildContext
from hive.orchestrator.preparation import prepare
from hive.recipes.checkouts import InstallError
from hive.roles.naming import free_test_path
from hive.roles.reviewer import rule_on_tests
from hive.roles.task_context import TaskContext
from hive.roles.tester import Offer, ask_for_tests, sibling_tests
from hive.storage.records import Failure, PlannedTask, SecondLook
from hive.text import one_line
from hive.workspace.trees import Tree


def take_a_second_look(context: BuildContext, tree: Tree) -> SecondLook:
    setup, checkpoint = prepare(context), context.checkpoint
    if checkpoint.options.quick or not context.settings.proof.second_looks:
        return SecondLook(english("it was turned off, by --quick or by proof.second_looks"))
    if checkpoint.versions[-1].merge and not checkpoint.accepted:
        return SecondLook(english("only the base has changed"))
    if checkpoint.versions[-1].rules < 2:
        return SecondLook(english("an earlier release began this version"))
    if not setup.runner.context.policies["verifier"].takes_a_second_look:
        return SecondLook(english("a small model cannot take one"))
    if setup.assembler.brief.kind in ("docs", "tests") or not any(
        map(setup.environments.recipe.is_source, _work(context, tree))
    ):
        return SecondLook(english("no code was changed"))
    key = f"v{checkpoint.version}.look{checkpoint.looks + 1}"
    if skipped := context.journal.find(f"{key}.skipped", str):
        return SecondLook(skipped)
    try:
        return _look(context, key, tree)
    except (ProviderError, Unusable, InstallError) as error:
        skipped = english("the verifier gave nothing usable: {why}", why=one_line(str(error), 200))
        context.journal.note(skipped, f"{key}.skipped")
        return SecondLook(skipped)


def repair_for(context: BuildContext, tree: Tree, look: SecondLook) -> PlannedTask:
    """It is planned by code, and its tests are the verifier's."""
    assert look.tests
    name = f"repair{context.checkpoint.looks + 1}"
    return PlannedTask(
        key=name,
        id=name,
        version=context.checkpoint.version,
        title="Fix edge cases",
        files=[
            path
            for path in _work(context, tree)
            if not prepare(context).environments.recipe.is_lock_file(path)
        ],
        tests=look.tests.path,
        interface="\n".join(f"{test}: {finding}" for test, finding in look.findings.items()),
        given=replace(look.tests, covers={}),
    )


def _work(context: BuildContext, tree: Tree) -> list[str]:
    recipe = prepare(context).environments.recipe
    changed = (path for result in context.accepted_results() for path in result.changes)
    return [path for path in dict.fromkeys(changed) if path in tree and not is_test_material(recipe, path)]


def _look(context: BuildContext, key: str, tree: Tree) -> SecondLook:
    setup, results, work = prepare(context), context.accepted_results(), _work(context, tree)
    origin, roles, recipe = setup.assembler.origin, setup.runner.context, setup.environments.recipe
    part, suites = recipe.part_for(work), [result.suite.path for result in results if result.suite]
    usual = part.rooted(part.test_example).replace("{name}", "more")
    beside = next(filter(recipe.is_test, suites or nearby_tests(recipe, tree, work, ())), usual)
    path = free_test_path(beside, {PurePosixPath(each).name.lower() for each in tree.entries}, "edge_cases")
    task = PlannedTask(key="", id="verifier", title="The whole change", files=work, tests=path)
    attempt = TaskContext(roles, context.services, setup.environments, task, key, origin)
    new_tests = filter(recipe.is_test, tree.changes_since(origin))
    start = tree.overlay({each: origin.entries.get(each) for each in new_tests if each in tree})
    readable = [each for each in work if not attempt.is_kept_from_diffs(each)]

    def prompt(room: int, has_tools: bool) -> str:
        shown = [*([] if has_tools else work), *sibling_tests(recipe, origin, path)]
        # With tools, the diff is the first thing that it would ask for.
        diff = start.diff_since(origin, readable) if has_tools and roles.existing and readable else ""
        return roles.prompt(
            "verifier",
            "verifier/task.md",
            task=task,
            files=attempt.excerpts(start, shown, roles.words.text, room // (30 if has_tools else 2)),
            diff=diff if len(diff) <= room // 4 else "",
            change=one_line(", ".join(work), 1500),
            run=context.checkpoint.launch.command if context.checkpoint.launch else "",
            doubts=[doubt for result in results for doubt in result.gates.doubts],
            has_tools=has_tools,
        )

    offer = ask_for_tests(attempt, "verifier", "verifier", start, prompt, head=origin)
    if re.search(r"(?im)^\W*no findings?\b", offer.remarks) and path not in offer.tree:
        return SecondLook()
    written = {each: entry for each, entry in offer.tree.changes_since(start).items() if each not in tree}
    return _proved(attempt, tree, Offer(tree.overlay(written), offer.remarks, offer.refusals))


def _proved(attempt: TaskContext, tree: Tree, offer: Offer) -> SecondLook:
    suite = joined(attempt, tree, offer).suite
    tried, with_tests = len(suite.names), tree.overlay(suite.files)
    check = red_check(attempt, "shown", with_tests, suite.path, suite.names)
    if check.problem or not check.loads:
        raise Unusable(check.problem or english("its tests do not load"))
    if not check.red:
        return SecondLook(tried=tried)
    failure = Failure("tests", "", check.detail, check.red)
    rulings = rule_on_tests(attempt, with_tests, with_tests.text(suite.path), failure, examples_pass=False)
    standing = {ruling.test: ruling for ruling in rulings if ruling.ruling == "stands"}
    dismissed = [
        f"{ruling.test}: {one_line(ruling.reason, 200)}" for ruling in rulings if ruling.test not in standing
    ]
    if not standing:
        return SecondLook(tried=tried, dismissed=dismissed)
    suite = without(suite, tree, set(suite.names) - standing.keys())
    suite.proving, suite.covers = (
        list(standing),
        {test: [each.requirement] for test, each in standing.items()},
    )
    said = {test: re.search(rf"{re.escape(test)}\W*:\s*(.+)", offer.remarks) for test in standing}
    findings = {
        test: one_line(line[1] if line else standing[test].reason, 300) for test, line in said.items()
    }
    return SecondLook(tried=tried, findings=findings, dismissed=dismissed, tests=suite)
