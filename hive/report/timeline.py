"""Who worked when: a row for the orchestrator and one for each worker, in percent of the time worked."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from hive.report.trail import Span

# A longer silence is a build that was stopped or waiting for its user, and is cut out.
PAUSE_SECONDS = 30


@dataclass(frozen=True)
class Bar:
    left: float
    width: float
    span: Span


@dataclass
class Lane:
    attempts: list[Bar] = field(default_factory=list)
    steps: list[Bar] = field(default_factory=list)


@dataclass(frozen=True)
class Timeline:
    seconds: float
    lanes: list[Lane]  # the first is the orchestrator's
    pauses: list[float]
    activities: list[str]


class _Clock:
    """Time with the pauses taken out."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.starts, self.offsets, self.seconds = list[float](), list[float](), 0.0
        end = float("-inf")
        for span in spans:
            if span.start - end > PAUSE_SECONDS:
                self.starts.append(span.start)
                self.offsets.append(self.seconds)
            end = max(end, span.end)
            self.seconds = self.offsets[-1] + end - self.starts[-1]

    def percent(self, time: float) -> float:
        stretch = bisect_right(self.starts, time) - 1
        return round(100 * (self.offsets[stretch] + time - self.starts[stretch]) / self.seconds, 3)

    def bar(self, span: Span) -> Bar:
        left = self.percent(span.start)
        return Bar(left, round(max(self.percent(span.end) - left, 0.05), 3), span)


def lay_out(spans: Sequence[Span]) -> Timeline | None:
    if not spans:
        return None
    spans = sorted(spans, key=lambda span: span.start)
    clock, lanes = _Clock(spans), [Lane()]
    attempts = defaultdict[tuple[str, int], list[Span]](list)
    for span in spans:
        if span.attempt:
            attempts[span.task, span.attempt].append(span)
        else:
            lanes[0].steps.append(clock.bar(span))
    for (task, number), steps in attempts.items():
        whole = Span(steps[0].start, max(step.end for step in steps), "", task=task, attempt=number)
        lane = next((each for each in lanes[1:] if each.attempts[-1].span.end <= whole.start), None)
        if not lane:
            lanes.append(lane := Lane())
        lane.attempts.append(clock.bar(whole))
        lane.steps += map(clock.bar, steps)
    pauses = [clock.percent(start) for start in clock.starts[1:]]
    return Timeline(clock.seconds, lanes, pauses, list(dict.fromkeys(span.activity for span in spans)))
