"""The Architect turns the user's words into a brief."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from hive.i18n import language, tr
from hive.roles import schemas
from hive.roles.context import Words
from hive.roles.excerpts import key_files, project_map
from hive.roles.policy import ReplyFormat
from hive.roles.runner import RoleCall, RoleRunner
from hive.settings.load import warn_once
from hive.storage.records import Brief
from hive.text import one_line
from hive.workspace.trees import Tree

_KINDS = ("library", "cli", "web", "refactor")
_MOST_QUESTIONS = 5
_EXAMPLE = re.compile(r"^[ \t]*(>>>|\$) ", re.MULTILINE)


def draft_brief(
    runner: RoleRunner, key: str, project: Tree, stacks: Sequence[str], *, may_ask: bool
) -> Brief:
    context, policy, words = runner.context, runner.context.policies["architect"], runner.context.words
    # Examples that nobody confirms rank with the tester's, and add little beside the user's own.
    wants_examples = may_ask or not _EXAMPLE.search(words.text)

    def prompt(room: int, has_tools: bool) -> str:
        return context.prompt(
            "architect",
            "architect/brief.md",
            project=project_map(project, words.text, room // 2),
            files=key_files(project, words.text, room // 5) if policy.reads_code else [],
            stacks=stacks,
            may_ask=may_ask,
            wants_examples=wants_examples,
            chinese=language() == "zh" or bool(re.search(r"[\u4e00-\u9fff]", words.request)),
        )

    names = [
        "name",
        "summary",
        "requirements",
        "kind",
        "changing" if project.entries else "stack",
        "assumptions",
    ]
    guide = schemas.asking_for(schemas.BRIEF, names + ["examples"] * wants_examples + ["questions"] * may_ask)
    usual = ReplyFormat(schemas.BRIEF, guide, lambda reply: _in_the_users_words(words) | reply)
    call = RoleCall("architect", key, "brief", prompt, reasks=context.settings.orchestrator.max_reasks)
    return runner.ask(call, policy.brief_format(usual, may_ask=may_ask), to_brief)


def to_brief(fields: dict[str, Any]) -> Brief:
    brief = msgspec.convert(fields | {"kind": _kind(fields.get("kind", ""))}, Brief)
    brief.name = slug(brief.name)
    brief.summary = one_line(brief.summary, 500)
    brief.questions = brief.questions[:_MOST_QUESTIONS]
    return brief


def _kind(written: str) -> str:
    """Punctuation, letter case and a further word, as in "Web app.", do no harm."""
    named = [kind for kind in _KINDS if kind in re.findall(r"[a-z]+", written.lower())]
    if len(named) != 1 and written.strip():
        names = {"kind": one_line(written, 40), "kinds": ", ".join(_KINDS)}
        warn_once(tr("The brief's kind {kind!r} is left out, as it is not one of: {kinds}.", **names))
    return named[0] if len(named) == 1 else ""


def slug(name: str) -> str:
    """A name that is safe as a folder, a branch and a package."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:48].strip("-") or "project"


def _in_the_users_words(words: Words) -> dict[str, Any]:
    """Stands for the fields that were not asked for."""
    said = [words.request, *(answer for _, answer in words.answers)]
    prose = [
        one_line(re.split(r">>>|^\s*\$ ", text, flags=re.MULTILINE)[0].strip() or text, 300) for text in said
    ]
    return {"summary": prose[0], "requirements": prose}
