"""A build's evidence as text. What is not proved comes first."""

import shutil
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from hive.builds.outcome import Outcome
from hive.cli.terminal.strength import strength_lines
from hive.i18n import tr, translated
from hive.report import summary
from hive.report.summary import MARKS, MET, Point
from hive.report.wording import statuses
from hive.storage.records import Evidence
from hive.text import one_line

Line = str | tuple[str, str]  # text, or text with a colour
_MOST_POINTS = 20
_WIDEST_TABLE = 120


def evidence_lines(outcome: Outcome) -> Iterator[Line]:
    requirements, listed = summary.weakest_first(outcome.requirements), list[Line]()
    if outcome.judged:
        yield from ("", *_table(requirements))
    else:
        listed = [line for each in requirements if each.status in MET for line in _requirement(each)]
        if unproved := [each for each in requirements if each.status not in MET]:
            yield from ("", (tr("Not proved"), "yellow"))
            yield from (line for entry in unproved for line in _requirement(entry))
    yield from unguarded_lines(summary.unguarded(outcome))
    checked = summary.checked(outcome)
    if listed or checked.points or (outcome.tests_passed and not outcome.failure):
        yield from ("", checked.title, *listed, *_points(checked.points))
    yield from strength_lines(outcome.strength) if outcome.strength else ()
    for title, points in (summary.touched(outcome), summary.remarks(outcome)):
        yield from ("", title, *_points(points)) if points else ()


def unguarded_lines(notes: Sequence[str]) -> Iterator[Line]:
    if notes:
        yield from ("", (tr("Not guarded"), "yellow"), *_points([Point(translated(note)) for note in notes]))


def _points(points: Sequence[Point]) -> Iterator[Line]:
    for point in points[:_MOST_POINTS]:
        mark, colour = {True: ("✓", "green"), False: ("✗", "red"), None: ("-", "")}[point.holds]
        yield f"  {mark} {one_line(point.text, 400)}", colour
    if rest := points[_MOST_POINTS:]:
        yield "    " + tr("and {count} more", count=len(rest))


def _colour(entry: Evidence) -> str:
    return "green" if entry.status in MET else "red" if entry.status == "unmet" else "yellow"


def _requirement(entry: Evidence) -> Iterator[Line]:
    yield f"  {MARKS[entry.status]} {entry.requirement}. {one_line(entry.text, 200)}", _colour(entry)
    why = one_line(summary.grounds(entry), 320)
    labelled = tr("{status}: {why}", status=statuses()[entry.status], why=why)
    yield "       " + (why if entry.status == "verified" else labelled)


def _table(requirements: Sequence[Evidence]) -> Iterator[Line]:
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    from hive.cli.terminal.display import padded

    rows = [(tr("Status"), tr("Requirement"), tr("Evidence"))]
    rows += [
        (
            f"{MARKS[each.status]} {statuses()[each.status]}",
            f"{each.requirement}. {one_line(each.text, 200)}",
            one_line(summary.grounds(each), 320),
        )
        for each in requirements
    ]
    status, text, grounds = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    room = max(min(shutil.get_terminal_size().columns, _WIDEST_TABLE) - status - 6, 30)
    text = min(text, max(room // 2, room - grounds))
    widths, console = (status, text, room - text), Console()
    for row, colour in zip(rows, ["", *map(_colour, requirements)], strict=True):
        cells = (Text(cell).wrap(console, width) for cell, width in zip(row, widths, strict=True))
        for parts in zip_longest(*cells, fillvalue=Text()):
            yield (
                "  " + "  ".join(map(padded, (part.plain.rstrip() for part in parts), widths)).rstrip(),
                colour,
            )
