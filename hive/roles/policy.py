"""How a role is asked, and what is made of its replies. `small/` has the one other policy."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from hive.recipes.recipe import Recipe
from hive.roles.plan_basis import PlanBasis
from hive.roles.profiles import Role
from hive.roles.schemas import Schema
from hive.settings.schema import Orchestrator
from hive.storage.records import Brief

Purpose = Literal["brief", "plan", "tests", "code", "review", "dispute", "recipe", "answer"]


@dataclass(frozen=True)
class ReplyFormat:
    schema: Schema  # judges the reply
    guide: Schema  # constrains the model, where its server can
    complete: Callable[[dict[str, Any]], dict[str, Any]] = dict  # fills in what was not asked for


class RolePolicy:
    """For a capable model."""

    small = False  # as templates see it
    prompt_characters = sys.maxsize  # for files and logs
    most_notes: int | None = None
    most_survivors = 30
    reads_code = True  # before a plan has named any file
    reads_tests = True
    writes_sound_tests = True
    objects_soundly = True
    plans_the_launch = True
    repairs_recipes = True
    drives_engines = True
    takes_a_second_look = True
    resamples = False  # a retry is a fresh sample, not a repair
    review_reasks = 1

    def reply_tokens(self, role: Role, purpose: Purpose) -> int:
        return role.model.max_tokens or 8192

    def temperature(self, role: Role, *, is_retry: bool) -> float | None:
        return role.model.temperature

    def retries(self, limits: Orchestrator) -> int:
        return limits.max_retries

    def replans(self, limits: Orchestrator) -> int:
        return limits.max_replans

    def brief_format(self, usual: ReplyFormat, *, may_ask: bool) -> ReplyFormat:
        return usual

    def plan_format(
        self, usual: ReplyFormat, words: str, brief: Brief | None, recipe: Recipe, basis: PlanBasis
    ) -> ReplyFormat:
        return usual

    def opinion_format(self, usual: ReplyFormat) -> ReplyFormat:
        return usual

    def mended(self, path: str, text: str, request: str = "") -> str:
        """A new file as it is kept."""
        return text
