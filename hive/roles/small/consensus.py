"""A small model's first passing answer often fits only the examples. Wrong answers tend to differ from
each other and right ones to agree, so more are sampled, and the most typical is kept."""

from collections.abc import Callable, Iterable, Sequence

from hive.roles.small.probes import CRASH
from hive.storage.records import AttemptResult


def most_typical(
    first: AttemptResult, more: Iterable[AttemptResult], answers_of: Callable[[AttemptResult], list[str]]
) -> AttemptResult:
    """`more` is sampled only for as long as the answers disagree."""
    if not _passes(first):
        return first
    candidates = [(first, answers_of(first))]
    for result in filter(_passes, more):
        candidates.append((result, found := answers_of(result)))
        # Two samples may share a bug that crashes, so a crash needs a third that agrees.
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
