"""The Architect turns the user's words into a brief."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from hive.i18n import language
from hive.roles import schemas
from hive.roles.context import project_map
from hive.roles.team import Team
from hive.storage.records import Brief
from hive.text import one_line
from hive.workspace.trees import Tree

_KINDS = ("library", "cli", "web", "refactor")
_MOST_QUESTIONS = 5


def draft_brief(team: Team, key: str, project: Tree, stacks: Sequence[str], *, may_ask: bool) -> Brief:
    role = team.roles["architect"]

    def prompt(room: int) -> str:
        return team.prompt(
            role,
            "architect/brief.md",
            project=project_map(project, team.words.text, room // 2),
            stacks=stacks,
            may_ask=may_ask,
            chinese=language() == "zh" or bool(re.search(r"[\u4e00-\u9fff]", team.words.request)),
        )

    return team.ask(
        role,
        key,
        prompt,
        schema=schemas.BRIEF,
        guide=schemas.as_guide(_small_guide(may_ask) if team.small else schemas.BRIEF),
        convert=to_brief,
        small_cap=300,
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


def _small_guide(may_ask: bool) -> schemas.Schema:
    fields = {
        "name": schemas.short(30),
        "summary": schemas.short(120),
        "requirements": schemas.listing(schemas.short(160), minItems=1, maxItems=1),
    }
    return schemas.record(
        fields | ({"questions": schemas.listing(schemas.short(120), maxItems=2)} if may_ask else {})
    )
