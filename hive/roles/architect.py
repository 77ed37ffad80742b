"""The Architect turns the user's words into a brief."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from hive.i18n import english, language, tr
from hive.roles import schemas
from hive.roles.context import Words
from hive.roles.listed_items import dropped_items, listed_items
from hive.roles.policy import ReplyFormat
from hive.roles.runner import RoleCall, RoleRunner
from hive.roles.working_copy import Workplace
from hive.settings.load import warn_once
from hive.storage.records import Brief, PlannedTask
from hive.text import one_line

_KINDS = ("library", "cli", "web", "refactor", "fix", "tests", "docs", "chore")
_SYNONYMS = {
    "bug": "fix",
    "bugfix": "fix",
    "test": "tests",
    "documentation": "docs",
    "refactoring": "refactor",
}
_ASKS_FOR_TESTS = re.compile(
    r"(?i)(please )?(add|write) (\w+ ){,3}tests? (for|to|of|covering) (?!.*\b(and|then) (fix|add|make)\b)"
)
_MOST_QUESTIONS = 5
_EXAMPLE = re.compile(r"^[ \t]*(>>>|\$) ", re.MULTILINE)


class Amendment(NamedTuple):
    """What a piece of advice changes in the brief."""

    added: dict[str, bool]  # each new requirement, and whether it can only be inspected
    withdrawn: set[int]


def draft_brief(
    runner: RoleRunner, key: str, place: Workplace, stacks: Sequence[str], *, may_ask: bool
) -> Brief:
    context, policy, words = runner.context, runner.context.policies["architect"], runner.context.words
    project = place.tree
    # Examples that nobody confirms rank with the tester's, and add little beside the user's own.
    wants_examples = may_ask or not (context.existing or _EXAMPLE.search(words.text))
    # An issue's lists are mostly steps to reproduce it, and a template's boxes.
    items = listed_items(words.own_request) if policy.reads_code else []

    def prompt(room: int, has_tools: bool) -> str:
        return context.prompt(
            "architect",
            "architect/brief.md",
            project=runner.opening.map_of(project, room, has_tools=has_tools),
            files=runner.opening.reading("architect", room, has_tools=has_tools),  # for a user's own template
            stacks=stacks,
            may_ask=may_ask,
            wants_examples=wants_examples,
            items=items,
            has_tools=has_tools,
            chinese=language() == "zh" or _is_chinese(words.request),
        )

    def convert(reply: dict[str, Any]) -> Brief:
        if project.entries and not reply.get("kind") and _ASKS_FOR_TESTS.match(words.request):
            reply["kind"] = "tests"
        return _with_items(to_brief(reply), [] if words.answers else items, reply.get("items", []))

    names = ["name", "summary", "requirements", "kind", "assumptions", "inspected"]
    names += ["changing", "kept"] if project.entries else ["stack"]
    names += ["items"] * bool(items) + ["examples"] * wants_examples + ["questions"] * may_ask
    usual = ReplyFormat(
        schemas.BRIEF,
        schemas.asking_for(schemas.BRIEF, names),
        lambda reply: _in_the_users_words(words) | reply,
    )
    call = RoleCall(
        "architect",
        key,
        "brief",
        prompt,
        place,
        paths=runner.opening.likely_files(project),
        reasks=context.settings.orchestrator.max_reasks,
    )
    return runner.ask(call, policy.brief_format(usual, may_ask=may_ask), convert)


def weigh_advice(
    runner: RoleRunner, key: str, place: Workplace, advice: str, accepted: Sequence[PlannedTask]
) -> Amendment:
    context = runner.context
    assert context.brief
    present = context.brief.requirements

    def convert(reply: dict[str, Any]) -> Amendment:
        numbered = enumerate(reply["requirements"], 1)
        added = {
            text: at in reply.get("inspected", ()) for at, text in numbered if text and text not in present
        }
        return Amendment(added, {each for each in reply.get("withdrawn", ()) if 1 <= each <= len(present)})

    def prompt(room: int, has_tools: bool) -> str:
        return context.prompt("architect", "architect/advice.md", advice=advice, accepted=accepted)

    call = RoleCall("architect", key, "brief", prompt, place, reasks=context.settings.orchestrator.max_reasks)
    guide = schemas.asking_for(schemas.AMENDMENT, schemas.AMENDMENT["properties"])
    return runner.ask(call, ReplyFormat(schemas.AMENDMENT, guide), convert)


def _is_chinese(request: str) -> bool:
    """An English request may quote a few Chinese characters, and a Chinese one much code."""
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", request)
    return len(re.findall(r"[\u4e00-\u9fff]", prose)) > len(re.findall(r"[A-Za-z]+", prose)) / 2


def _with_items(brief: Brief, items: Sequence[str], places: Sequence[int]) -> Brief:
    """An item that the brief neither holds nor accounts for becomes a requirement, in the user's words."""
    if len(places) == len(items) and all(0 <= place <= len(brief.requirements) for place in places):
        passed = (item for item, place in zip(items, places, strict=True) if not place)
        brief.assumptions += [english("This item is not a requirement: {item}", item=item) for item in passed]
    else:
        brief.requirements += dropped_items(items, brief.requirements)
    return brief


def to_brief(fields: dict[str, Any]) -> Brief:
    brief = msgspec.convert(fields | {"kind": _kind(fields.get("kind", ""))}, Brief)
    brief.name = slug(brief.name)
    brief.summary = one_line(brief.summary, 500)
    brief.questions = brief.questions[:_MOST_QUESTIONS]
    return brief


def _kind(written: str) -> str:
    """Punctuation, letter case and a further word, as in "Web app.", do no harm."""
    words = [_SYNONYMS.get(word, word) for word in re.findall(r"[a-z]+", written.lower())]
    named = [kind for kind in _KINDS if kind in words]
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
