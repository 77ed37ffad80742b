"""What shows that each requirement is met."""

from collections.abc import Collection

from hive.gates.static.declared import covering_tests
from hive.i18n import english
from hive.orchestrator.context import BuildContext
from hive.orchestrator.preparation import prepare
from hive.orchestrator.verdicts import disowned_requirements
from hive.storage.records import Evidence


def gather_evidence(
    context: BuildContext, passed: Collection[str] | None = None, count: int = 0
) -> list[Evidence]:
    """`passed` are the tests that pass in the finished project, of `count` in all. Without it, acceptance counts."""
    build, setup = context.build, prepare(context)
    brief, results = setup.assembler.brief, context.accepted_results()
    earlier = {text for number in context.checkpoint.lineage() for text in build.brief(number).requirements}
    if earlier >= set(brief.requirements):
        earlier = set()  # a brief that says nothing new cannot be met by the old tests alone
    evidence = [Evidence(number, text, "unverified") for number, text in enumerate(brief.requirements, 1)]
    for result in results:
        task, suite = build.task(result.task), result.suite
        disowned = disowned_requirements(task, result)
        for entry in (evidence[number - 1] for number in task.requirements):
            tests = (
                [f"{suite.path}::{n}" for n in covering_tests(suite.proving, entry.requirement)]
                if suite
                else []
            )
            tests = [test for test in tests if passed is None or test in passed]
            if entry.requirement in disowned:
                entry.status, entry.tests = "unverified", []
                entry.note = english("the Reviewer's fatal objection stands")
            elif tests:
                entry.status, entry.tests, entry.note = "verified", [*entry.tests, *tests], ""
            elif brief.kind == "refactor" and result.changes and setup.baseline.guards and not entry.tests:
                entry.status = "kept"
                entry.note = english(
                    "a refactor: {count} tests pass before and after",
                    count=len(setup.baseline.passing) or count,
                )
    for entry in evidence:
        if entry.status == "unverified" and entry.text in earlier:
            entry.status, entry.note = "kept", english("met by an earlier version, whose tests still pass")
        elif entry.status == "unverified" and not entry.note:
            entry.note = english("no passing test of its own")
    return evidence
