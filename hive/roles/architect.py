"""The Architect turns the user's words into a brief."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from hive.i18n import language
from hive.roles import schemas
from hive.roles.context import key_files, project_map
from hive.roles.team import Team, Words
from hive.storage.records import Brief
from hive.text import one_line
from hive.workspace.trees import Tree

_KINDS = ("library", "cli", "web", "refactor")
_MOST_QUESTIONS = 5
_EXAMPLE = re.compile(r"^[ \t]*(>>>|\$) ", re.MULTILINE)


def draft_brief(team: Team, key: str, project: Tree, stacks: Sequence[str], *, may_ask: bool) -> Brief:
    role = team.roles["architect"]
    # Examples that nobody confirms rank with the tester's, and add little beside the user's own.
    wants_examples = may_ask or not _EXAMPLE.search(team.words.text)
    guide = _guide(team.small, existing=bool(project.entries), may_ask=may_ask, examples=wants_examples)

    def prompt(room: int) -> str:
        return team.prompt(
            role,
            "architect/brief.md",
            project=project_map(project, team.words.text, room // 2),
            files=[] if team.small else key_files(project, team.words.text, room // 5),
            stacks=stacks,
            may_ask=may_ask,
            wants_examples=wants_examples,
            chinese=language() == "zh" or bool(re.search(r"[\u4e00-\u9fff]", team.words.request)),
        )

    return team.ask(
        role,
        key,
        prompt,
        schema=schemas.BRIEF | ({"required": ["name"]} if team.small else {}),
        guide=schemas.as_guide(guide),
        convert=lambda reply: to_brief(_in_the_users_words(reply, team.words)),
        small_cap=120,
        reasks=team.settings.orchestrator.max_reasks,
    )


def to_brief(fields: dict[str, Any]) -> Brief:
    kind = fields.get("kind", "").lower()
    brief = msgspec.convert(fields | {"kind": kind if kind in _KINDS else ""}, Brief)
    brief.name = slug(brief.name)
    brief.summary = one_line(brief.summary, 500)
    brief.questions = brief.questions[:_MOST_QUESTIONS]
    return brief


def slug(name: str) -> str:
    """A name that is safe as a folder, a branch and a package."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:48].strip("-") or "project"


def _guide(small: bool, *, existing: bool, may_ask: bool, examples: bool) -> schemas.Schema:
    if small:
        questions = {"questions": schemas.listing(schemas.short(160), maxItems=1)} if may_ask else {}
        return schemas.record({"name": schemas.short(30), **questions})
    names = ["name", "summary", "requirements", "kind", "changing" if existing else "stack", "assumptions"]
    return schemas.asking_for(schemas.BRIEF, names + ["examples"] * examples + ["questions"] * may_ask)


def _in_the_users_words(reply: dict[str, Any], words: Words) -> dict[str, Any]:
    """A small model garbles whatever it restates, so it only names the project."""
    said = [words.request, *(answer for _, answer in words.answers)]
    prose = [
        one_line(re.split(r">>>|^\s*\$ ", text, flags=re.MULTILINE)[0].strip() or text, 300) for text in said
    ]
    return {"summary": prose[0], "requirements": prose} | reply
