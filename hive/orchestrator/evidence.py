"""What shows that each requirement is met. Each earns its own status."""

from collections.abc import Sequence

from hive.gates.static.declared import covering_tests
from hive.i18n import english
from hive.orchestrator.context import BuildContext
from hive.orchestrator.moved_base import earlier_evidence, evidence_again
from hive.orchestrator.preparation import prepare
from hive.orchestrator.verdicts import contested_requirements, disowned_requirements
from hive.storage.records import AttemptResult, Evidence, GateResult, PlannedTask

_WEAKEST_FIRST = ("unverified", "inspected", "kept", "verified")


def gather_evidence(
    context: BuildContext, final: GateResult | None = None, results: Sequence[AttemptResult] | None = None
) -> list[Evidence]:
    """`final` is how the finished project fared. Without it, each of the `results` counts as its own gates found it."""
    build, brief, look = context.build, prepare(context).assembler.brief, context.checkpoint.look
    if context.checkpoint.versions[-1].merge:
        before = enumerate(earlier_evidence(build, context.checkpoint), 1)
        return [evidence_again(entry, number, final.passed if final else []) for number, entry in before]
    earlier = {text for number in context.checkpoint.lineage() for text in build.brief(number).requirements}
    if earlier >= set(brief.requirements):
        earlier = set()  # a brief that says nothing new cannot be met by the old tests alone
    evidence = [Evidence(number, text, "unverified") for number, text in enumerate(brief.requirements, 1)]
    for result in context.accepted_results() if results is None else results:
        task = build.task(result.task)
        for number in task.requirements:
            found = _shown_by(context, task, result, final or result.gates, evidence[number - 1])
            evidence[number - 1] = _combined(evidence[number - 1], found)
    unrepaired = look.tests if look and context.checkpoint.only_judges else None
    for entry in evidence:
        if unrepaired and (
            tests := [test for test, about in unrepaired.covers.items() if entry.requirement in about]
        ):
            entry.status, entry.note = "unmet", english("a test shows it broken")
            entry.tests = [f"{unrepaired.path}::{test}" for test in tests]
        elif entry.status == "unverified" and entry.text in earlier:
            entry.status, entry.note = "kept", english("met by an earlier version, whose tests still pass")
        elif entry.status == "unverified" and not entry.note:
            entry.note = english("no passing test of its own")
    return evidence


def _combined(earlier: Evidence, later: Evidence) -> Evidence:
    """An objection stays open until later work has evidence for the requirement."""
    if "unmet" in (earlier.status, later.status):
        return earlier if later.status == "unverified" else later
    if earlier.status == later.status:
        # By file, since parallel tasks are accepted in any order.
        later.tests = sorted([*earlier.tests, *later.tests], key=lambda test: test.partition("::")[0])
    return max(later, earlier, key=lambda each: _WEAKEST_FIRST.index(each.status))


def _shown_by(
    context: BuildContext, task: PlannedTask, result: AttemptResult, gates: GateResult, entry: Evidence
) -> Evidence:
    number, text, suite, setup = entry.requirement, entry.text, result.suite, prepare(context)

    def tests_among(names: Sequence[str], outcomes: Sequence[str]) -> list[str]:
        found = (
            [f"{suite.path}::{name}" for name in covering_tests(suite, names, task, number)] if suite else []
        )
        return [test for test in found if test in outcomes]

    if result.gates.failure:  # only `hive verify` asks about such work
        if result.gates.failure.gate == "tester":
            return entry
        if broken := tests_among(suite.names if suite else [], gates.failed):
            return Evidence(number, text, "unmet", broken, english("a test shows it broken"))
        return Evidence(
            number, text, "unverified", note=english("not judged to the end, as the change fails a check")
        )
    if number in disowned_requirements(task, result):
        return Evidence(number, text, "unmet", note=english("the Reviewer's fatal objection stands"))
    witnesses = tests_among(suite.proving if suite else [], gates.passed)
    witnesses += [
        f"$ {each.command}"
        for each in task.proofs
        if each.requirement == number and each.command in gates.proved
    ]
    is_toothless = bool(witnesses and result.sabotage and number in result.sabotage.missed)
    if witnesses and not is_toothless:
        is_untried = result.sabotage and not result.sabotage.tried
        return Evidence(
            number,
            text,
            "verified",
            witnesses,
            english("there was nothing to sabotage") if is_untried else "",
        )
    brief = setup.assembler.brief
    if (task.mends or task.clears) and not suite and number not in (*brief.inspected, *brief.kept):
        names = [*(test.lstrip(":") for test in task.mends), *task.clears]
        return Evidence(number, text, "verified", names, english("red at the start, and green now"))
    if (
        number in contested_requirements(task, result)
        and setup.runner.context.policies["reviewer"].objects_soundly
    ):
        return Evidence(number, text, "unmet", note=english("the Reviewer's objection is open"))
    if (
        (settled := brief.settled_as(number)) == "kept"
        and setup.baseline.guards
        and (result.changes or result.packages)
    ):
        note = english("old tests, of which none has begun to fail: {count}", count=setup.baseline.guards)
        return Evidence(number, text, "kept", note=note)
    if settled == "inspected" and result.opinion and result.opinion.verdict == "pass":
        return Evidence(number, text, "inspected", note=english("the Reviewer read the change and passed it"))
    if is_toothless:
        return Evidence(
            number, text, "unverified", note=english("its tests still pass when the work is sabotaged")
        )
    return Evidence(
        number,
        text,
        "unverified",
        note=english("the Reviewer has not passed it") if settled == "inspected" else "",
    )
