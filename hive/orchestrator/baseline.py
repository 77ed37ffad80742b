"""How the starting tree fares before any work, measured once a version."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from hive.attempts.assembly import Assembler
from hive.errors import Stopped
from hive.gates.dynamic.baseline import Baseline, measure_baseline
from hive.gates.examples.reading import UserChecks
from hive.i18n import english
from hive.recipes.cases import Case
from hive.recipes.checkouts import InstallError
from hive.recipes.environments import Environments
from hive.recipes.proof import Proof
from hive.storage.journal import Journal
from hive.storage.records import Brief
from hive.text import clip


def baseline_of(
    assembler: Assembler,
    environments: Environments,
    checks: UserChecks,
    proof: Proof | None,
    journal: Journal,
    version: int,
    require: Callable[[Baseline], None],
) -> Baseline:
    """With every old test, even those that the brief retires. One that `require` refuses is not recorded."""
    brief = assembler.brief
    unchanging = Brief(name=brief.name, summary=brief.summary, requirements=brief.requirements)
    tree = replace(assembler, brief=unchanging, merged=None).start

    def measure() -> Baseline:
        try:
            baseline = measure_baseline(environments, tree, checks, proof)
        except InstallError as error:
            baseline = Baseline(problem=str(error))
        if baseline.problem:
            raise Stopped(
                english(
                    "The project cannot be installed and tested as it stands, so no work was begun:\n{problem}\n"
                    "Mend it, or set stacks.{stack} or sandbox.test_seconds in hive.json, then try again.",
                    problem=clip(baseline.problem, 2000),
                    stack=assembler.stack.name,
                )
            )
        require(baseline)
        return baseline

    def describe(baseline: Baseline) -> str:
        if proof:
            return english(
                "the recipe for {parts} is ready; old tests: {count:,}",
                parts=environments.recipe.label,
                count=baseline.guards,
            )
        counts = {"passing": len(baseline.passing), "failing": len(baseline.failing)}
        return english(
            "the {stack} stack works; at the start {passing} tests pass and {failing} do not",
            stack=assembler.stack.name,
            **counts,
        )

    basis = (
        assembler.stack.name,
        checks,
        *([environments.recipe] if proof else ()),
        *sorted(environments.passed),
    )
    digest = hashlib.sha256(repr(basis).encode()).hexdigest()[:8]
    return journal.once(f"v{version}.baseline.{digest}", Baseline, measure, describe)


def excusing(baseline: Baseline, retired: dict[str, set[str]]) -> Baseline:
    def is_retired(test: str, file: str = "") -> bool:
        group, _, name = test.partition("::")
        case = Case(group, name, True, file=file)
        return any(case.belongs_to(path, each) for path in retired for each in retired[path])

    if not retired:
        return baseline
    excused = set(filter(is_retired, baseline.passing))
    excused |= {test for path, tests in baseline.listed.items() for test in tests if is_retired(test, path)}
    return structs.replace(
        baseline,
        passing=[test for test in baseline.passing if test not in excused],
        failing=[*baseline.failing, *sorted(excused)],
        listed={
            path: [test for test in tests if test not in excused] for path, tests in baseline.listed.items()
        },
    )
