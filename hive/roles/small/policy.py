"""How a role is treated whose model is small."""

from hive.recipes.recipe import Recipe
from hive.roles import schemas
from hive.roles.plan_basis import PlanBasis
from hive.roles.policy import Purpose, ReplyFormat, RolePolicy
from hive.roles.profiles import Role
from hive.roles.small.mending import mended
from hive.roles.small.planning import completed_plan, named_files, one_task_guide
from hive.settings.schema import Orchestrator
from hive.storage.records import Brief

_REPLY_TOKENS = {"brief": 120, "plan": 150, "tests": 300, "code": 600, "review": 120, "dispute": 200}
_RETRY_TEMPERATURE = 0.9


def policy_for(*, is_small: bool) -> RolePolicy:
    return SmallPolicy() if is_small else RolePolicy()


class SmallPolicy(RolePolicy):
    small = True
    prompt_characters = 2_500
    most_notes = 1
    most_survivors = 2
    reads_code = plans_the_launch = repairs_recipes = drives_engines = takes_a_second_look = False
    reads_tests = False  # it copies the tests that it is shown, wrong ones too
    writes_sound_tests = False  # most of what it asserts is wrong
    objects_soundly = False  # it objects to right code as readily, so it cannot outweigh the user's checks
    resamples = True  # it writes worse code after it has read a failure
    review_reasks = 0

    def reply_tokens(self, role: Role, purpose: Purpose) -> int:
        return _REPLY_TOKENS.get(purpose, 300)

    def temperature(self, role: Role, *, is_retry: bool) -> float:
        """It repeats itself unless it is sampled more freely."""
        return _RETRY_TEMPERATURE if is_retry else role.model.temperature or 0.0

    def retries(self, limits: Orchestrator) -> int:
        return limits.small_model_retries

    def replans(self, limits: Orchestrator) -> int:
        """It would only plan the same again."""
        return 0

    def brief_format(self, usual: ReplyFormat, *, may_ask: bool) -> ReplyFormat:
        """It garbles whatever it restates, so it only names the project."""
        questions = {"questions": schemas.listing(schemas.short(160), maxItems=1)} if may_ask else {}
        guide = schemas.record({"name": schemas.short(30), **questions})
        return ReplyFormat(usual.schema | {"required": ["name"]}, guide, usual.complete)

    def plan_format(
        self, usual: ReplyFormat, words: str, brief: Brief | None, recipe: Recipe, basis: PlanBasis
    ) -> ReplyFormat:
        named = named_files(words, recipe)
        return ReplyFormat(
            usual.schema,
            one_task_guide(named),
            lambda reply: completed_plan(reply, brief, recipe, basis, named),
        )

    def opinion_format(self, usual: ReplyFormat) -> ReplyFormat:
        issues = schemas.listing(
            schemas.record({"file": schemas.TEXT, "message": schemas.short(160)}), maxItems=1
        )
        return ReplyFormat(
            usual.schema, schemas.record({"verdict": schemas.choice("pass", "minor"), "issues": issues})
        )

    def mended(self, path: str, text: str, request: str = "") -> str:
        return mended(text, request) if path.endswith(".py") else text
