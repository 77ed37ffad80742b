"""A build's evidence as Markdown for a pull request. Whatever a user or a model wrote stays text."""

import re
from collections.abc import Iterator

from hive.builds.outcome import Outcome
from hive.builds.states import State
from hive.i18n import tr
from hive.report import summary
from hive.report.privacy import Hide
from hive.report.summary import MARKS, MET, Point, Section
from hive.report.wording import statuses
from hive.storage.records import Brief
from hive.text import one_line, printable

# Even with every character escaped, these keep it under the 65,536 that GitHub allows.
MOST_ROWS = 40
MOST_POINTS = 8
TEXT_CHARACTERS = 240

_CODE = re.compile(r"(?<!`)(`[^`]+`)(?!`)")
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
# A forge finds mentions, issues and addresses after it has undone escapes, and in a commit message even
# inside code. Only a character in between stops it.
_REFERENCE = re.compile(
    r"(?i)(?<=[@#])(?=\S)|(?<=!)(?=\d)|(?<=\bGH-)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=/)(?=\d)"
)
_BLOCK_START = re.compile(r"^(\d*)([-+#]|(?<=\d)[.)])")


def unlinked(text: str) -> str:
    """It reads the same, but mentions nobody and refers to no issue."""
    return _REFERENCE.sub("\u200b", text)


def as_text(text: str) -> str:
    """For one line. Backticks are the one piece of its Markdown that is honoured."""
    parts = _CODE.split(unlinked(text))
    return "".join(
        part if at % 2 and not {"|", "\\"} & set(part) else _MARKUP.sub(r"\\\g<0>", part)
        for at, part in enumerate(parts)
    )


def render(outcome: Outcome, hide: Hide) -> str:
    def shown(text: str) -> str:
        return as_text(one_line(hide(printable(text)), TEXT_CHARACTERS))

    if outcome.brief and (outcome.state is State.CONFIRMING or outcome.plan):
        return "\n\n".join(_questions(outcome, outcome.brief, hide)) + "\n"
    gaps = [
        Point(
            tr(
                "Requirement {number} ({status}): {text}",
                number=each.requirement,
                status=statuses()[each.status],
                text=each.text,
            )
        )
        for each in summary.weakest_first(outcome.requirements)
        if each.status not in MET
    ]
    blocks = [
        *_verdict(outcome, shown),
        *_section(Section(tr("Not proved"), gaps), shown),
        *_section(Section(tr("Not guarded"), list(map(Point, summary.unguarded(outcome)))), shown),
    ]
    if outcome.requirements:
        blocks += _table(outcome, shown)
        for section in (summary.checked(outcome), summary.touched(outcome), summary.remarks(outcome)):
            blocks += _section(section, shown)
    blocks.append(tr("Models wrote the requirements, the new tests and the reviews. Code ran the checks."))
    return "\n\n".join(blocks) + "\n"


def _questions(outcome: Outcome, brief: Brief, hide: Hide) -> Iterator[str]:
    """All that an answer of "yes" confirms is shown whole."""
    yield f"## HIVE: {tr('WAITING')}"
    tasks = [f"{task.title} ({', '.join(task.files)})" for task in outcome.plan.tasks] if outcome.plan else []
    for title, texts in (
        (tr("Questions"), outcome.questions),
        (tr("Requirements"), brief.requirements),
        (tr("Assumptions"), brief.assumptions),
        (
            tr("Examples, which become your checks once you confirm"),
            [each.replace("\n", " ⏎ ") for each in brief.examples],
        ),
        (tr("Existing tests that will be retired"), brief.changing),
        (tr("Plan"), tasks),
        (
            tr("Existing tests and configuration that may change"),
            outcome.plan.protected if outcome.plan else [],
        ),
    ):
        if lines := [f"1. {_inline(as_text(one_line(hide(text), 2_000)))}" for text in texts]:
            yield from (f"### {title}", "\n".join(lines))
    yield from [summary.estimate(outcome.plan)] if outcome.plan else []
    yield tr("Reply with your answers, or with `yes` to leave them to HIVE.")


def _verdict(outcome: Outcome, shown: Hide) -> Iterator[str]:
    found = [each.status for each in outcome.requirements]
    if outcome.verdict:
        name, meaning = summary.verdict_name(outcome.verdict), summary.verdict_meaning(outcome.verdict, found)
    elif outcome.state is State.DONE and found:
        name, meaning = "DONE", summary.what_passes(found)
    else:
        name, meaning = outcome.state.value, tr("There is no proof that the work is right.")
    yield f"## HIVE: {name}"
    count = tr("Requirements met: {met} of {all}.", met=sum(each in MET for each in found), all=len(found))
    yield f"**{count}** {meaning}" if found else meaning
    if outcome.failure:
        yield "> " + _inline(shown(summary.reason(outcome.failure, is_judged=outcome.judged)))


def _table(outcome: Outcome, shown: Hide) -> Iterator[str]:
    rows = [(tr("Status"), tr("Requirement"), tr("Evidence")), ("---", "---", "---")]
    rows += [
        (
            f"{MARKS[each.status]} {statuses()[each.status]}",
            f"{each.requirement}. {shown(each.text)}",
            shown(summary.grounds(each)),
        )
        for each in summary.weakest_first(outcome.requirements)[:MOST_ROWS]
    ]
    yield f"### {tr('Requirements')}"
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if rest := outcome.requirements[MOST_ROWS:]:
        yield tr("and {count} more", count=len(rest))


def _section(section: Section, shown: Hide) -> Iterator[str]:
    marks = {True: "✓ ", False: "✗ ", None: ""}
    lines = [marks[each.holds] + _inline(shown(each.text)) for each in section.points[:MOST_POINTS]]
    if rest := section.points[MOST_POINTS:]:
        lines.append(tr("and {count} more", count=len(rest)))
    if lines:
        yield f"### {section.title}"
        yield "\n".join(f"- {line}" for line in lines)


def _inline(text: str) -> str:
    """At the start of a block, text could open a list or a heading."""
    return _BLOCK_START.sub(r"\1\\\2", text)
