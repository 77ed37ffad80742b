"""What --thorough found, as text."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from hive.i18n import tr, translated
from hive.storage.records import Strength
from hive.text import one_line

_MOST_SHOWN = 5


def strength_lines(strength: Strength) -> Iterator[str | tuple[str, str]]:
    yield from ("", tr("Strength of the tests"))
    if strength.lines_total:
        counts = {"covered": strength.lines_covered, "total": strength.lines_total}
        yield "  " + tr("Changed lines that they run: {covered} of {total}", **counts)
    for path, lines in list(strength.uncovered.items())[:_MOST_SHOWN]:
        text = tr("never run: {path}:{lines}", path=path, lines=_ranges(lines))
        yield "    " + one_line(text, 160), "yellow"
    if strength.before and (score := strength.after):
        yield "  " + tr(
            "Deliberate bugs that they catch: {killed} of {tried}", killed=score.killed, tried=score.tried
        )
        if strength.added_tests:
            counts = {"killed": strength.before.killed, "count": len(strength.added_tests)}
            yield "    " + tr("{killed} at first; tests added since: {count}", **counts)
        if score.tried < score.made:
            yield "    " + tr("not tried: {count}", count=score.made - score.tried)
    for each in strength.survivors[:_MOST_SHOWN]:
        yield "    " + one_line(tr("missed: {path}:{line}", path=each.file, line=each.line), 160), "yellow"
        yield from (f"      - {one_line(each.before, 120)}", f"      + {one_line(each.after, 120)}")
    if max(len(strength.survivors), len(strength.uncovered)) > _MOST_SHOWN:
        yield "    " + tr("`hive report` shows the rest.")
    yield from (f"  {one_line(translated(note), 240)}" for note in strength.notes[:10])


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
