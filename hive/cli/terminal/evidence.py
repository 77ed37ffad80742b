"""A build's evidence as text. What is not proved comes first."""

from collections.abc import Iterator, Sequence

from hive.builds.outcome import Outcome
from hive.cli.terminal.strength import strength_lines
from hive.i18n import tr, translated
from hive.storage.records import Evidence, SecondLook
from hive.text import one_line

Line = str | tuple[str, str]  # text, or text with a colour
_MARKS = {"verified": "✓", "kept": "=", "inspected": "○", "unverified": "?", "unmet": "✗"}


def evidence_lines(outcome: Outcome) -> Iterator[Line]:
    proved = [each for each in outcome.requirements if each.status in ("verified", "kept")]
    if unproved := [each for each in outcome.requirements if each not in proved]:
        yield from ("", (tr("Not proved"), "yellow"))
        yield from (line for entry in unproved for line in _requirement(entry))
    yield from unguarded_lines([*outcome.unguarded, *_skipped(outcome.second_look)])
    yield from ("", tr("Evidence (tests that pass in a fresh install: {count})", count=outcome.tests_passed))
    yield from (line for entry in proved for line in _requirement(entry))
    for label, passed in list(outcome.checks.items())[:10]:
        yield (
            f"  {'✓' if passed else '✗'} " + tr("your check: {label}", label=one_line(label, 160)),
            "green" if passed else "red",
        )
    if names := ", ".join(outcome.project_checks):
        yield "  ✓ " + tr("the project's checks find nothing new: {names}", names=names), "green"
    yield from _second_look(outcome.second_look, is_mended=not outcome.judged)
    yield from strength_lines(outcome.strength) if outcome.strength else ()
    if outcome.protected:
        verbs = {
            "removed": tr("removed"),
            "changed": tr("changed"),
            "added": tr("added"),
            "loosened": tr("may be loosened"),
        }
        yield from ("", tr("Old tests and checks that were touched"))
        for change in outcome.protected:
            yield f"  - {one_line(change.label, 120)} ({verbs[change.what]}): {change.ruling or tr('no ruling allows it')}"
    if remarks := _remarks(outcome):
        yield from ("", tr("Worth knowing"), *(f"  - {one_line(remark, 320)}" for remark in remarks[:20]))


def unguarded_lines(notes: Sequence[str]) -> Iterator[Line]:
    if notes:
        yield from ("", (tr("Not guarded"), "yellow"))
        yield from (f"  - {one_line(translated(note), 400)}" for note in notes[:20])


def _requirement(entry: Evidence) -> Iterator[Line]:
    colour = (
        "green" if entry.status in ("verified", "kept") else "red" if entry.status == "unmet" else "yellow"
    )
    yield f"  {_MARKS[entry.status]} {entry.requirement}. {one_line(entry.text, 200)}", colour
    names = [
        one_line(test if test.startswith("$ ") else test.rpartition("::")[2], 80) for test in entry.tests
    ]
    shown = ", ".join(names[:3]) + (" " + tr("and {count} more", count=len(names) - 3) if names[3:] else "")
    why = "; ".join(filter(None, [shown, translated(entry.note)]))
    labelled = {
        "kept": tr("kept: {why}", why=why),
        "inspected": tr("inspected: {why}", why=why),
        "unverified": tr("unverified: {why}", why=why),
        "unmet": tr("unmet: {why}", why=why),
    }
    yield "       " + labelled.get(entry.status, why)


def _skipped(look: SecondLook | None) -> list[str]:
    return [tr("No second look was taken: {why}", why=look.skipped)] if look and look.skipped else []


def _second_look(look: SecondLook | None, *, is_mended: bool) -> Iterator[Line]:
    if look and not (look.skipped or look.findings):
        yield "  ✓ " + tr("a second look found nothing"), "green"
    for test, finding in look.findings.items() if look else ():
        if is_mended:
            yield (
                "  ✓ "
                + tr("found by a second look, and settled: {test}: {finding}", test=test, finding=finding),
                "green",
            )
        else:
            yield "  ✗ " + tr("found by a second look: {test}: {finding}", test=test, finding=finding), "red"


def _remarks(outcome: Outcome) -> list[str]:
    remarks = [f"{task.key}: {translated(remark)}" for task in outcome.tasks for remark in task.remarks]
    remarks += [tr("flaky, so not held against the change: {test}", test=test) for test in outcome.flaky]
    remarks += [
        tr(
            "no new test notices if {fault}, at {file}:{line}",
            fault=each.after,
            file=each.file,
            line=str(each.line),
        )
        for each in outcome.survivors[:3]
    ]
    dismissed = outcome.second_look.dismissed if outcome.second_look else []
    remarks += [tr("a finding that the Reviewer dismissed: {finding}", finding=each) for each in dismissed]
    if brief := outcome.brief:
        remarks += [tr("retired test: {test}", test=test) for test in brief.changing]
        assumed = brief.assumptions if brief.confirmed_by == "--yes" else []
        remarks += [tr("assumed: {text}", text=translated(text)) for text in assumed]
    return remarks
