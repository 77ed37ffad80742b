"""One attempt at one task, as its steps. Each step is on record, so running the attempt again costs nothing."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from hive.attempts.assembly import retired_tests
from hive.attempts.biting import with_sabotage
from hive.attempts.coding import code_and_gate
from hive.attempts.disputes import dispute
from hive.attempts.spec import Attempt, AttemptSpec
from hive.attempts.suites import NoUsableTest, obtain_tests
from hive.attempts.thorough import strengthen
from hive.attempts.upkeep import with_planned_packages
from hive.engines.choice import Engines
from hive.gates.static.protected import altered_tests
from hive.i18n import english
from hive.recipes.checkouts import InstallError
from hive.roles.reviewer import Submitted, review
from hive.roles.services import Services
from hive.roles.small.consensus import most_typical
from hive.roles.small.probes import CRASH, answers_to, probes_from
from hive.storage.records import AttemptResult, Failure, GateResult, ProtectedChange, Suite
from hive.workspace.trees import Tree


def run_attempt(spec: AttemptSpec, services: Services, engines: Engines) -> AttemptResult:
    attempt = _with_tests_at(
        Attempt.open(spec, services, engines), spec.previous.suite if spec.previous else None
    )
    try:
        attempt = with_planned_packages(attempt)
        suite = obtain_tests(attempt)
    except InstallError as error:
        return _ended_early(
            attempt, Failure("plan", english("The planned packages do not install"), str(error))
        )
    except NoUsableTest as error:
        return _ended_early(
            attempt, Failure("tester", english("The tester gave no usable test. {why}", why=error))
        )

    attempt = _with_tests_at(attempt, suite)
    result = code_and_gate(attempt, suite)
    if attempt.context.policies[spec.task.role].resamples and not (spec.is_amending or spec.head):
        result = _best_sample(attempt, suite, result)
    if not result.gates.failure:
        result = with_sabotage(attempt, result)
    if spec.thorough and not result.gates.failure:
        strengthen(attempt, result)
    if result.gates.failure:
        result.rulings = dispute(attempt, result, result.gates.failure)
    elif result.changes or result.packages or (result.suite and spec.task.subject):
        _review(attempt, result)
    return result


def _with_tests_at(attempt: Attempt, suite: Suite | None) -> Attempt:
    """Tests that could not join the planned file have one of their own."""
    return replace(attempt, task=structs.replace(attempt.task, tests=suite.path)) if suite else attempt


def _ended_early(attempt: Attempt, failure: Failure) -> AttemptResult:
    spec, base = attempt.spec, attempt.base.sha
    kept = spec.previous.changes if spec.previous and failure.gate == "tester" else {}
    return AttemptResult(
        task=spec.task.key, attempt=spec.number, base=base, tree=base, changes=kept, gates=GateResult(failure)
    )


def _best_sample(attempt: Attempt, suite: Suite | None, first: AttemptResult) -> AttemptResult:
    if not (probes := probes_from(attempt.spec.required.checks.python)):
        return first
    sample = attempt

    def more() -> Iterator[AttemptResult]:
        nonlocal sample
        spec = replace(attempt.spec, feedback="another sample")
        for number in range(2, attempt.context.settings.orchestrator.small_model_samples + 1):
            sample = replace(attempt, spec=spec, key=f"{attempt.key}.sample{number}")
            yield code_and_gate(sample, suite)

    def describe(found: list[str]) -> str:
        return english(
            "{count} inputs near your examples: {crashes} crash", count=len(found), crashes=found.count(CRASH)
        )

    def answers_of(result: AttemptResult) -> list[str]:
        tree, origin = attempt.services.store.tree(result.tree), attempt.assembler.origin
        return sample.once(
            "probes", list[str], lambda: answers_to(probes, attempt.environments, tree, origin), describe
        )

    return most_typical(first, more(), answers_of)


def _review(attempt: Attempt, result: AttemptResult) -> None:
    """A protected change that the Reviewer has not allowed by name turns the attempt red."""
    store, reviewed = attempt.services.store, [earlier for earlier in attempt.spec.history if earlier.opinion]
    objections = [issue for earlier in reviewed if earlier.opinion for issue in earlier.opinion.issues]
    last = store.tree(reviewed[-1].tree) if reviewed and reviewed[-1].base == result.base else None
    tree = store.tree(result.tree)
    before, retired = _with_retired_tests(attempt, tree)
    result.protected = list(dict.fromkeys([*result.protected, *retired]))
    result.opinion = review(attempt, Submitted(before, tree, result, objections, last))
    allowed = result.opinion.allowed if result.opinion else {}
    result.protected = [
        structs.replace(change, ruling=allowed.get(change.label, "")) for change in result.protected
    ]
    if refused := [change for change in result.protected if not change.ruling]:
        summary = english(
            "{name} is protected, and no ruling says that the request calls for changing it.",
            name=refused[0].label,
        )
        lines = [f"{change.label}: {change.what}" for change in refused]
        lines += [
            f"{issue.file}: {issue.message}" for issue in (result.opinion.issues if result.opinion else ())
        ]
        result.gates = structs.replace(result.gates, failure=Failure("protected", summary, "\n".join(lines)))


def _with_retired_tests(attempt: Attempt, tree: Tree) -> tuple[Tree, list[ProtectedChange]]:
    """What the Reviewer compares with. A test that the brief retires needs a ruling, unless a person confirmed it."""
    assembler, before = attempt.assembler, attempt.installable
    if assembler.brief.confirmed_by != "--yes" or not attempt.context.policies["reviewer"].objects_soundly:
        return before, []
    retired = retired_tests(assembler.brief, assembler.origin, assembler.recipe)
    untouched = retired.keys() - before.changes_since(assembler.start).keys()
    before = before.overlay({path: assembler.origin.entries[path] for path in untouched})
    altered = altered_tests(assembler.recipe, before, tree) if untouched else []
    return before, [change for change in altered if change.name in retired.get(change.path, ())]
