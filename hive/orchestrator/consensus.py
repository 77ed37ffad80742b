"""A small model's first passing answer often fits only the examples. Wrong answers tend to differ from
each other and right ones to agree, so more are sampled, and the most typical is kept."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hive.gates.probes import CRASH, answers_to, probes_from
from hive.i18n import tr
from hive.orchestrator.job import Job
from hive.storage.records import AttemptResult


def most_typical(job: Job, first: AttemptResult, sample: Callable[[Job], AttemptResult]) -> AttemptResult:
    bench, team = job.bench, job.bench.team
    if not (_passes(first) and (probes := probes_from(job.demands.checks.python))):
        return first

    def answers(key: str, result: AttemptResult) -> list[str]:
        return team.audit.once(
            f"{key}.probes",
            list[str],
            lambda: answers_to(probes, bench.lab, job.base.store.tree(result.tree), job.demands.origin),
            lambda found: tr(
                "{count} inputs near your examples: {crashes} crash",
                count=len(found),
                crashes=found.count(CRASH),
            ),
            bench.task.key,
        )

    candidates = [(first, answers(bench.key, first))]
    for number in range(2, team.settings.orchestrator.small_model_samples + 1):
        key = f"{bench.key}.sample{number}"
        result = sample(replace(job, bench=replace(bench, key=key), feedback="another sample"))
        if _passes(result):
            found = answers(key, result)
            candidates.append((result, found))
            # A shared crash is a shared bug, or an input that is not valid: it takes one more voice.
            if sum(found == other for _, other in candidates) >= (3 if CRASH in found else 2):
                break
    everyone = [found for _, found in candidates]
    return max(candidates, key=lambda each: (_support(each[1], everyone), len(each[0].gates.passed)))[0]


def _passes(result: AttemptResult) -> bool:
    """The user's checks, that is. The model's own tests only break ties."""
    failure = result.gates.failure
    return not failure or bool(failure.disputable)


def _support(answers: Sequence[str], everyone: Sequence[Sequence[str]]) -> int:
    """A candidate supports itself too, so that one which crashes less wins a tie."""
    return sum(
        own == theirs != CRASH for other in everyone for own, theirs in zip(answers, other, strict=True)
    )
