"""Roles are folders. This finds them, and joins each with the user's overrides."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import msgspec
from msgspec import structs

from hive.i18n import tr
from hive.settings.load import warn_once
from hive.settings.paths import bundled_dir, layers
from hive.settings.providers import overlay
from hive.settings.schema import ModelChoice, Settings


@dataclass(frozen=True)
class Role:
    name: str
    description: str
    assignable: bool
    tests: bool
    tools: tuple[str, ...]
    memory: bool
    choices: tuple[ModelChoice, ...]  # strongest first
    soul: str
    skills: str
    fallback: ModelChoice = field(default_factory=ModelChoice)  # for what the choices leave unsaid

    @property
    def model(self) -> ModelChoice:
        return overlay(*self.choices, self.fallback)


def load_roles(settings: Settings, warn: Callable[[str], None] = warn_once) -> dict[str, Role]:
    from governance.profile_manager import load_profiles

    profiles, problems = load_profiles(layers())
    for problem in problems:
        warn(problem.in_words(tr))
    shipped, _ = load_profiles([bundled_dir()])
    roles = {}
    for name, profile in profiles.items():
        own = msgspec.convert(profile.model, ModelChoice)
        # `hive init` copies the shipped cap into the user's home, but that does not make it the user's choice.
        cap = shipped[name].model.get("max_tokens") if name in shipped else None
        if own.max_tokens == cap:
            own = structs.replace(own, max_tokens=None)
        roles[name] = Role(
            name=name,
            description=profile.description,
            assignable=profile.assignable,
            tests=profile.tests,
            tools=profile.tools,
            memory=profile.memory,
            choices=(settings.agent_overrides.get(name, ModelChoice()), own),
            soul=profile.soul,
            skills=profile.skills,
            fallback=ModelChoice(temperature=settings.model.temperature, max_tokens=cap),
        )
    # A user who has given each role a model need not have heard of these.
    for name, like in (("setup", "planner"), ("guide", "planner"), ("verifier", "reviewer")):
        if not ((role := roles[name]).model.model or role.model.provider or role.model.base_url):
            roles[name] = replace(role, choices=(*role.choices, *roles[like].choices))
    return roles
