"""What is kept of a contender's run at a task, and the tables made of that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from benchmarks.prices import CACHED_PRICE, OUTPUT_PRICE, Call, cost_by_role

_HEADER = (
    *("Contender", "Task", "Solved", "Wrongly claimed", "Withheld tests", "Requests", "Tokens", "Cost"),
    *("Cost for each solved", "Most at once", "Own time"),
)
_LEGEND = (
    f"Cost counts input at 1, cached input at {CACHED_PRICE} and output at {OUTPUT_PRICE}. Own time is wall time "
    "with no request in flight.\nWork that its contender gave up on is tested, but never counts as solved. "
    "Totals are over the tasks that all have finished."
)


class Run(Struct):
    terms: str  # a digest of what the contender was given
    model: str = ""
    claimed: bool | None = None  # whether it said that it was done
    calls: list[Call] = []
    most_in_flight: int = 0
    seconds: float = 0.0
    own_seconds: float = 0.0
    load: float = 0.0
    notes: list[str] = []


class Verdict(Struct):
    total: int
    failed: list[str]
    problem: str = ""  # why the tests did not run
    detail: str = ""


@dataclass(frozen=True)
class Result:
    task: str
    contender: str
    run: Run
    verdict: Verdict

    @property
    def solved(self) -> bool:
        return not self.verdict.failed and self.run.claimed is not False

    @property
    def passed(self) -> int:
        return self.verdict.total - len(self.verdict.failed)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def report(results: Sequence[Result], contenders: Sequence[str]) -> str:
    finished = [result.task for result in results]
    groups: list[tuple[str, str, list[Result]]] = []
    for name in contenders:
        own = [result for result in results if result.contender == name]
        groups += [(name, result.task, [result]) for result in own]
        if shared := [result for result in own if finished.count(result.task) == len(contenders)]:
            groups.append((name, "**all**", shared))
    sections = [table(_HEADER, ((name, task, *_figures(part)) for name, task, part in groups)), _LEGEND]
    if roles := list(
        dict.fromkeys(call.role for result in results for call in result.run.calls if call.role)
    ):
        rows = (
            (name, task, *(f"{_cost(part, role):,.0f}" for role in roles))
            for name, task, part in groups
            if any(_cost(part, role) for role in roles)
        )
        sections.append(table(("Cost by role", "Task", *roles), rows))
    notes = (
        f"- {result.contender}, {result.task}: {note}"
        for result in results
        for note in filter(None, [*result.run.notes, result.verdict.problem])
    )
    return "\n\n".join(filter(None, [*sections, "\n".join(notes)]))


def _figures(results: Sequence[Result]) -> Sequence[object]:
    runs, solved = [result.run for result in results], sum(result.solved for result in results)
    claims = [result for result in results if result.run.claimed]
    wrong = f"{sum(not result.solved for result in claims)} of {len(claims)}"
    calls = [call for run in runs for call in run.calls]
    return (
        f"{solved} of {len(results)}",
        wrong if any(run.claimed is not None for run in runs) else "no claim",
        f"{sum(result.passed for result in results)} of {sum(result.verdict.total for result in results)}",
        len(calls),
        f"{sum(call.prompt_tokens + call.reply_tokens for call in calls):,}",
        f"{_cost(results):,.0f}",
        f"{_cost(results) / solved:,.0f}" if solved else "none solved",
        max(run.most_in_flight for run in runs),
        f"{sum(run.own_seconds for run in runs):,.0f} s",
    )


def _cost(results: Sequence[Result], role: str | None = None) -> float:
    costs = (cost_by_role(result.run.calls) for result in results)
    return sum(cost for each in costs for name, cost in each.items() if role in (None, name))
