"""How the starting tree fares before any work, measured once a version."""

import hashlib
from dataclasses import replace

from hive.errors import Stopped
from hive.gates.examples import UserChecks
from hive.gates.trial import Baseline, measure_baseline
from hive.i18n import tr
from hive.orchestrator.assembly import Assembler
from hive.recipes.environments import InstallError, Lab
from hive.recipes.runner import Case
from hive.storage.audit import Audit
from hive.storage.records import Brief
from hive.text import clip


def baseline_of(assembler: Assembler, lab: Lab, checks: UserChecks, audit: Audit, version: int) -> Baseline:
    """With every old test, even those that the brief retires."""
    brief = assembler.brief
    unchanging = Brief(name=brief.name, summary=brief.summary, requirements=brief.requirements)
    tree = replace(assembler, brief=unchanging).start

    def measure() -> Baseline:
        try:
            baseline = measure_baseline(lab, tree, checks)
        except InstallError as error:
            baseline = Baseline(problem=str(error))
        if baseline.problem:
            raise Stopped(
                tr(
                    "The project cannot be installed and tested as it stands, so no work was begun:\n{problem}\n"
                    "Mend it, or set stacks.{stack} or sandbox.test_seconds in hive.json, then try again.",
                    problem=clip(baseline.problem, 2000),
                    stack=lab.stack.name,
                )
            )
        return baseline

    def describe(baseline: Baseline) -> str:
        counts = {"passing": len(baseline.passing), "failing": len(baseline.failing)}
        return tr(
            "the {stack} stack works; at the start {passing} tests pass and {failing} do not",
            stack=lab.stack.name,
            **counts,
        )

    digest = hashlib.sha256(repr((lab.stack.name, checks)).encode()).hexdigest()[:8]
    return audit.once(f"v{version}.baseline.{digest}", Baseline, measure, describe)


def excusing(baseline: Baseline, retired: dict[str, set[str]]) -> Baseline:
    def is_retired(test: str) -> bool:
        group, _, name = test.partition("::")
        return any(
            Case(group, name, True).belongs_to(path, each) for path in retired for each in retired[path]
        )

    excused = set(filter(is_retired, baseline.passing))
    passing = [test for test in baseline.passing if test not in excused]
    return Baseline(passing, [*baseline.failing, *sorted(excused)], baseline.checks, baseline.packages)
