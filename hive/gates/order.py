"""Every gate, in the order in which they judge. The first failure is the verdict, and later gates do not run."""

from collections.abc import Callable

from hive.gates.candidate import Candidate
from hive.gates.dynamic import planned, trial
from hive.gates.dynamic.luck import steadiness
from hive.gates.dynamic.project_checks import project_checks
from hive.gates.static import inspection
from hive.i18n import english
from hive.recipes.checkouts import InstallError
from hive.storage.records import Failure, GateResult

GATES: tuple[Callable[[Candidate], Failure | None], ...] = (
    inspection.scope,
    inspection.planned_files,
    inspection.syntax,
    inspection.structure,
    inspection.written_back,
    inspection.stubs,
    inspection.honesty,
    inspection.shrunken_files,
    trial.tests_run,
    trial.user_checks,
    trial.accepted_tests,
    trial.own_tests_build,
    trial.old_tests,
    trial.declared_imports,
    trial.own_tests,
    planned.mended_tests,
    trial.other_tests,
    project_checks,
    planned.cleared_checks,
    planned.proof_commands,
    steadiness,
    trial.launch,
    trial.usage,
)


def run_checks(candidate: Candidate) -> GateResult:
    try:
        with candidate.held:
            candidate.result.failure = next(filter(None, (gate(candidate) for gate in GATES)), None)
    except InstallError as error:
        return install_failure(str(error))
    return candidate.result


def install_failure(output: str) -> GateResult:
    return GateResult(Failure("install", english("The project does not install"), output))


def describe(gates: GateResult) -> str:
    if gates.failure:
        return english("gates red: {summary}", summary=gates.failure.summary)
    return english("gates green: {count} tests pass", count=gates.tests_passed)
