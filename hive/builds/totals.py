"""The strength of a build's evidence, from that of its tasks."""

from collections.abc import Iterable, Sequence

from hive.storage.records import MutationScore, Strength


def total_strength(parts: Sequence[Strength]) -> Strength | None:
    uncovered: dict[str, list[int]] = {}
    for path, lines in (entry for part in parts for entry in part.uncovered.items()):
        uncovered[path] = sorted({*uncovered.get(path, ()), *lines})
    total = Strength(
        lines_covered=sum(part.lines_covered for part in parts),
        lines_total=sum(part.lines_total for part in parts),
        uncovered=uncovered,
        before=_sum(part.before for part in parts),
        after=_sum(part.after for part in parts),
        survivors=[survivor for part in parts for survivor in part.survivors],
        added_tests=[test for part in parts for test in part.added_tests],
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )
    return total if parts else None


def _sum(scores: Iterable[MutationScore | None]) -> MutationScore | None:
    rows = [(score.made, score.tried, score.killed) for score in scores if score]
    return MutationScore(*map(sum, zip(*rows, strict=True))) if rows else None
