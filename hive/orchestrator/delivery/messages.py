"""A task's commit message, in the style of the project's log."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from hive.storage.records import Brief, PlannedTask

TRAILER = "Assisted-by: HIVE"
_WIDTH = 72
_CONVENTIONAL = re.compile(
    r"(feat|fix|docs|tests?|chore|refactor|perf|build|ci|style|revert)(\([^)]*\))?!?: "
)
# Once merged, "fixes #12" would close that issue on a model's word. "Fixes issue #12" only refers to it.
_CLOSING = re.compile(
    r"(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?|reopen(s|ed)?):?\s+(?=([\w.-]+/[\w.-]+)?[#!]\d|GH-\d|https?://)"
)
_TYPES = {"fix": "fix", "docs": "docs", "tests": "test", "chore": "chore", "refactor": "refactor"}


def commit_message(task: PlannedTask, brief: Brief, log: Sequence[str]) -> str:
    wanted = _styled(task.commit or task.title, "fix" if task.given else _TYPES.get(brief.kind, "feat"), log)
    subject = wanted if len(wanted) <= _WIDTH else _shortened(wanted)
    points = (
        task.interface.splitlines()
        if task.given
        else [brief.requirements[each - 1] for each in task.requirements]
    )
    bullet = "- " if len(points) > 1 else ""
    body = "\n".join(
        textwrap.fill(bullet + text, _WIDTH, subsequent_indent=" " * len(bullet)) for text in points
    )
    paragraphs = [subject, "" if subject == wanted else textwrap.fill(task.title, _WIDTH), body, TRAILER]
    return _CLOSING.sub(r"\g<0>issue ", "\n\n".join(filter(None, paragraphs))) + "\n"


def without_mentions(message: str) -> str:
    """Only a character in between stops a forge from seeing a name."""
    return re.sub(r"(?<![\w/])@(?=\w)", "@\u200b", message)


def _styled(subject: str, kind: str, log: Sequence[str]) -> str:
    """The Planner has seen the log. Code adds what most of it has, and the Planner left out."""
    subject, habits = re.sub(r"^T\d+: ", "", subject).rstrip("."), Counter[str]()
    for line in log:
        habits["conventional"] += bool(prefix := _CONVENTIONAL.match(line))
        habits["lower"] += line[prefix.end() if prefix else 0 :][:1].islower()
    prefix = _CONVENTIONAL.match(subject)
    if not prefix and re.match(r"\S+: |\[", subject):
        return subject  # a prefix of the project's own
    head, rest = (prefix[0], subject[prefix.end() :]) if prefix else ("", subject)
    if re.match(r"[A-Za-z][a-z]*\b(?![_.(])", rest) and log:
        rest = (rest[0].lower() if 2 * habits["lower"] > len(log) else rest[0].upper()) + rest[1:]
    return (head or (f"{kind}: " if 2 * habits["conventional"] > len(log) else "")) + rest


def _shortened(subject: str) -> str:
    """At the end of a clause if there is one, else of a word."""
    ends = (found.start() for found in re.finditer(r"[,;] | \(| (and|so|when|that|which|with|by) ", subject))
    fitting = [end for end in ends if _WIDTH // 3 <= end <= _WIDTH]
    return subject[: fitting[-1]] if fitting else textwrap.wrap(subject, _WIDTH)[0]
