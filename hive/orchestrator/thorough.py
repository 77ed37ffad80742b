"""--thorough: how strong the evidence for a green attempt is."""

from collections.abc import Callable

from hive.orchestrator.job import Job
from hive.storage.records import AttemptResult, GateResult, Suite


def strengthen(job: Job, result: AttemptResult, gates_with: Callable[[Suite], GateResult]) -> None:
    raise NotImplementedError
