"""The evidence in words, which the last screen, the page and the Markdown share.

Nothing is shortened here: the Markdown hides private text first, and half a secret would not be found.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hive.builds.checkpoint import Proposal, Setback
from hive.builds.outcome import Outcome
from hive.builds.states import State
from hive.i18n import tr, translated
from hive.storage.records import Evidence, ProtectedChange, SecondLook, Survivor

# Weakest first, the order in which requirements are listed.
MARKS = {"unmet": "✗", "unverified": "?", "inspected": "○", "kept": "=", "verified": "✓"}
MET = ("verified", "kept")


class Point(NamedTuple):
    text: str
    holds: bool | None = None  # None for a remark, which is neither for the work nor against it


class Section(NamedTuple):
    title: str
    points: list[Point]


def verdict_name(verdict: str) -> str:
    return {"verified": tr("VERIFIED"), "refuted": tr("REFUTED"), "unproved": tr("NOT PROVED")}[verdict]


def verdict_meaning(verdict: str, statuses: Iterable[str]) -> str:
    if verdict == "refuted":
        return tr("A test or a check shows a fault in the change.")
    if verdict == "unproved":
        return tr("Nothing shows the change wrong, but there is too little evidence that it is right.")
    return what_passes(statuses)


def what_passes(statuses: Iterable[str]) -> str:
    if any(status not in MET for status in statuses):
        return tr("A fresh copy installs and passes its checks, but not every requirement is verified.")
    return tr("A fresh copy installs and passes its checks, and every requirement has evidence.")


def reason(setback: Setback, *, is_judged: bool) -> str:
    """Whoever has a change judged knows nothing of tasks."""
    return translated(setback.summary).removeprefix(f"{setback.task}: " if is_judged else "")


def estimate(plan: Proposal) -> str:
    low, high = (int(float(f"{count:.2g}")) for count in plan.tokens)
    text = tr("Still to be spent, roughly: {low:,} to {high:,} tokens", low=low, high=high)
    return text + (f", ${plan.usd[0]:.2f} – ${plan.usd[1]:.2f}" if plan.usd else "")


def further_detail(setback: Setback) -> str:
    """A detail may begin by repeating the summary, and in English."""
    repeated = setback.summary.partition(": ")[2] + "\n"
    return f"{setback.detail}\n".removeprefix(repeated).strip()


def weakest_first(requirements: Iterable[Evidence]) -> list[Evidence]:
    """Those that are met keep their order."""
    return sorted(
        requirements, key=lambda each: list(MARKS).index("kept" if each.status in MET else each.status)
    )


def grounds(entry: Evidence) -> str:
    """What gives a requirement its status."""
    names = [test if test.startswith("$ ") else test.rpartition("::")[2] for test in entry.tests]
    more = " " + tr("and {count} more", count=len(names) - 3) if names[3:] else ""
    return "; ".join(filter(None, [", ".join(names[:3]) + more, translated(entry.note)]))


def skipped_look(look: SecondLook | None) -> list[str]:
    return [tr("No second look was taken: {why}", why=look.skipped)] if look and look.skipped else []


def look_points(look: SecondLook | None, *, is_mended: bool) -> Iterator[Point]:
    if not look:
        return
    if not (look.skipped or look.findings):
        text = (
            tr("no finding of a second look stands") if look.dismissed else tr("a second look found nothing")
        )
        yield Point(text, True)
    for test, finding in look.findings.items():
        shown = f"{test}: {finding}".rstrip(": ")
        if is_mended:
            yield Point(tr("found by a second look, and settled: {finding}", finding=shown), True)
        else:
            yield Point(tr("found by a second look: {finding}", finding=shown), False)


def dismissed_findings(look: SecondLook | None) -> list[str]:
    dismissed = look.dismissed if look else []
    return [tr("a finding that the Reviewer dismissed: {finding}", finding=each) for each in dismissed]


def protected_point(change: ProtectedChange) -> Point:
    verbs = {
        "removed": tr("removed"),
        "changed": tr("changed"),
        "added": tr("added"),
        "loosened": tr("may be loosened"),
    }
    text = f"{change.label} ({verbs[change.what]}): {change.ruling or tr('no ruling allows it')}"
    return Point(text, None if change.ruling else False)


def survivor_text(survivor: Survivor) -> str:
    return tr(
        "no new test notices if {fault}, at {file}:{line}",
        fault=survivor.after,
        file=survivor.file,
        line=str(survivor.line),
    )


def unguarded(outcome: Outcome) -> list[str]:
    return [*map(translated, outcome.unguarded), *skipped_look(outcome.second_look)]


def checked(outcome: Outcome) -> Section:
    """What was tried besides each requirement's own tests."""
    points = [
        Point(tr("your check: {label}", label=label), passed) for label, passed in outcome.checks.items()
    ]
    points.sort(key=lambda point: bool(point.holds))
    is_done = outcome.state is State.DONE
    first = list(look_points(outcome.second_look, is_mended=is_done))
    if names := ", ".join(outcome.project_checks):
        first.append(Point(tr("the project's checks find nothing new: {names}", names=names), True))
    # Work that is refused may never have reached a fresh install.
    counted = tr("Evidence (tests that pass in a fresh install: {count})", count=outcome.tests_passed)
    return Section(counted if is_done else tr("Evidence"), [*first, *points])


def touched(outcome: Outcome) -> Section:
    changes = sorted(outcome.protected, key=lambda change: bool(change.ruling))
    return Section(tr("Old tests and checks that were touched"), list(map(protected_point, changes)))


def remarks(outcome: Outcome) -> Section:
    texts = [
        ("" if outcome.judged else f"{task.key}: ") + translated(remark)
        for task in outcome.tasks
        for remark in task.remarks
    ]
    texts += [tr("flaky, so not held against the change: {test}", test=test) for test in outcome.flaky]
    texts += map(survivor_text, outcome.survivors[:3])
    texts += [tr("a doubt for the Reviewer: {doubt}", doubt=doubt) for doubt in outcome.doubts[:3]]
    texts += dismissed_findings(outcome.second_look)
    texts += [tr("advice during the build: {text}", text=text) for text in outcome.advice]
    if brief := outcome.brief:
        ruled = {change.label for change in outcome.protected}
        texts += [tr("retired test: {test}", test=test) for test in brief.changing if test not in ruled]
        assumed = brief.assumptions if brief.confirmed_by == "--yes" else []
        texts += [tr("assumed: {text}", text=text) for text in assumed]
    return Section(tr("Worth knowing"), list(map(Point, texts)))
