"""The audit trail, read once and cut into versions. Prompts and replies are not kept in memory."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from hive.builds.budget import usage_of
from hive.builds.checkpoint import TaskProgress
from hive.gates.dynamic.baseline import Baseline
from hive.models.types import Usage
from hive.storage.audit import Audit, Event
from hive.storage.records import GateResult, SecondLook

_ATTEMPT = re.compile(r"p\d+\..+?\.a(\d+)\.")


@dataclass(frozen=True)
class Span:
    start: float
    end: float
    activity: str  # a role, "tool" or "gate"
    summary: str = ""
    task: str = ""
    attempt: int = 0  # 0 outside a worker


@dataclass
class Cost:
    usage: Usage = field(default_factory=Usage)
    calls: int = 0
    models: set[str] = field(default_factory=set)


@dataclass
class Chapter:
    """What happened while one version was the latest."""

    tasks: dict[str, TaskProgress] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    costs: dict[str, Cost] = field(default_factory=dict)  # by role
    model_costs: dict[str, Cost] = field(default_factory=dict)
    baseline: Baseline = field(default_factory=Baseline)
    checks: dict[str, bool] = field(default_factory=dict)  # the user's, as they last ran
    fresh_copy: GateResult | None = None  # unless a later plan has overtaken it
    look: SecondLook | None = None
    setbacks: list[str] = field(default_factory=list)  # what each new plan had to answer
    hints: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # notes on examples that are not run as checks

    @property
    def usage(self) -> Usage:
        return sum((cost.usage for cost in self.costs.values()), Usage())


def read_chapters(audit: Audit, count: int) -> list[Chapter]:
    chapters, number = [Chapter() for _ in range(count)], 1
    for event in audit.events():
        if event.kind in ("transition", "input"):
            number = len(event.data["patch"].get("versions", ())) or number
            if number > count:
                break  # a version that was asked for while this was being read
            _follow(chapters[number - 1], event.data["patch"], event.data.get("trigger", ""))
        else:
            _take(chapters[number - 1], event)
    return chapters


def _follow(chapter: Chapter, patch: dict[str, Any], trigger: str) -> None:
    for key, progress in patch.get("tasks", {}).items():
        if progress:
            chapter.tasks[key] = msgspec.convert(progress, TaskProgress)
    if setback := patch.get("setback"):
        chapter.setbacks.append(setback["summary"])
    if look := patch.get("look"):
        chapter.look = msgspec.convert(look, SecondLook)
    if hint := patch.get("hint"):
        chapter.hints.append(hint)
    if trigger == "planned":
        chapter.fresh_copy = None


def _take(chapter: Chapter, event: Event) -> None:
    activity: str = event.kind
    if event.kind in ("model", "spend"):
        activity = event.data["role"]
        _take_cost(chapter, event)
    elif event.kind == "gate":
        _take_gate(chapter, event)
    elif event.kind == "note":
        activity = "coder"  # the only note that takes time is an external engine's run
        if event.summary and ".unguarded" not in event.key:
            notes = chapter.unread if ".unread" in event.key else chapter.notes
            notes.append(f"{event.task}: " + event.summary if event.task else event.summary)
    if event.seconds:
        found = _ATTEMPT.match(event.key) if event.task else None
        attempt = int(found[1]) if found else 0
        start = event.time - event.seconds
        chapter.spans.append(Span(start, event.time, activity, event.summary, event.task, attempt))


def _take_cost(chapter: Chapter, event: Event) -> None:
    answered = event.data.get("reply", {}).get("model")
    by_role = chapter.costs.setdefault(event.data["role"], Cost())
    by_model = chapter.model_costs.setdefault(event.data.get("model") or answered or "?", Cost())
    for cost in (by_role, by_model):
        cost.usage += usage_of(event)
        cost.calls += 1
    if answered:
        by_role.models.add(answered)


def _take_gate(chapter: Chapter, event: Event) -> None:
    if ".baseline." in event.key:
        chapter.baseline = msgspec.convert(event.data, Baseline)
    elif event.key.endswith((".gates", ".merge", ".verify")):
        gates = msgspec.convert(event.data, GateResult)
        chapter.checks = gates.checks or chapter.checks
        if event.key.endswith(".verify"):
            chapter.fresh_copy = gates
