"""What every role works from: the user's words, its model and the build's audit trail."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from msgspec import structs

from hive.errors import Stopped
from hive.i18n import tr
from hive.models.errors import ContextOverflow
from hive.models.types import Message, Model, Request
from hive.recipes.recipe import Recipe
from hive.recipes.stacks import Stack
from hive.roles.json_replies import InvalidReply, read_json
from hive.roles.profiles import Role
from hive.roles.prompts import render, system_prompt
from hive.roles.recording import RecordedModel
from hive.settings.schema import Settings
from hive.storage.audit import Audit
from hive.storage.records import Brief, PlannedTask
from hive.text import clip

T = TypeVar("T")
_CHARACTERS_PER_TOKEN = 3
_SMALL_ROOM = 2_500
_RETRY_TEMPERATURE = 0.9


@dataclass(frozen=True)
class Words:
    """What the user has said, unabridged."""

    request: str
    answers: Sequence[tuple[Sequence[str], str]] = ()  # the questions asked, and the reply to them
    earlier: Sequence[str] = ()  # the requests behind earlier versions
    hint: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join([self.request, *(answer for _, answer in self.answers)])


@dataclass(frozen=True)
class Team:
    roles: dict[str, Role]
    model_of: Callable[[Role], Model]
    audit: Audit
    settings: Settings
    redact: Callable[[str], str]
    words: Words
    stack: Stack
    recipe: Recipe
    brief: Brief | None = None
    commands: Sequence[str] = ()  # the user's --check commands
    notes: Sequence[str] = field(default_factory=tuple)  # recalled from earlier builds
    small: bool = False
    existing: bool = False  # the user's own repository
    focus: str = ""  # the folder in it that the user named

    def conversation(self, role: Role, key: str, task: PlannedTask | None = None) -> RecordedModel:
        return RecordedModel(
            self.model_of(role),
            self.audit,
            key=key,
            role=role.name,
            task=task.key if task else "",
            task_id=task.id if task else "",
            redact=self.redact,
            may_be_silent=role.name == "reviewer",
        )

    def prompt(self, role: Role, *templates: str, **values: object) -> str:
        notes = self.notes[: 1 if self.small else None] if role.memory else ()
        task, stack = values.get("task"), self.stack
        part = self.recipe.part_for([task.tests, *task.files] if isinstance(task, PlannedTask) else [])
        if self.existing and not self.recipe.is_stack:
            test = f"cd {part.folder} && {part.test}" if part.folder else part.test
            stack = structs.replace(stack, name=part.ecosystem, test=test, readme_test=())
        shared: dict[str, object] = {
            "words": self.words,
            "brief": self.brief,
            "stack": stack,
            "commands": self.commands,
        }
        shared |= {"recipe": self.recipe, "part": part, "focus": self.focus}
        return render(*templates, **shared, notes=notes, small=self.small, existing=self.existing, **values)

    def reply_cap(self, role: Role, small_cap: int) -> int:
        context = self.model_of(role).capabilities().context_tokens
        return min(small_cap if self.small else role.model.max_tokens or 8192, context // 3)

    def temperature(self, role: Role, *, again: bool) -> float | None:
        """A small model repeats itself unless it is sampled more freely."""
        if not self.small:
            return role.model.temperature
        return _RETRY_TEMPERATURE if again else role.model.temperature or 0.0

    def within_context(self, role: Role, act: Callable[[int], T]) -> T:
        """Call `act` with the characters that files and logs may take, and again with fewer if need be."""
        share = 1.0
        while True:
            context = self.model_of(role).capabilities().context_tokens
            tokens = min(self.settings.orchestrator.prompt_tokens, context // 2)
            room = tokens * _CHARACTERS_PER_TOKEN - min(len(self.words.text), tokens)
            try:
                return act(int(min(room, _SMALL_ROOM if self.small else room) * share))
            except ContextOverflow as error:
                share /= 3
                if share < 0.01:
                    raise Stopped(
                        tr(
                            "{error} Even the shortest prompt is too long: resume with a larger --model.",
                            error=error,
                        )
                    ) from error

    def ask(
        self,
        role: Role,
        key: str,
        prompt: Callable[[int], str],
        *,
        schema: dict[str, Any],
        guide: dict[str, Any],
        convert: Callable[[dict[str, Any]], T],
        small_cap: int,
        reasks: int,
        task: PlannedTask | None = None,
    ) -> T:
        """A typed answer, or InvalidReply. `guide` constrains the model; `schema` judges its reply."""

        def converse(room: int) -> T:
            model = self.conversation(role, key, task)
            opening = (Message("system", system_prompt(role, self.small)), Message("user", prompt(room)))
            correction: tuple[Message, ...] = ()
            while True:
                request = Request(
                    messages=opening + correction,
                    schema=guide,
                    max_tokens=self.reply_cap(role, small_cap),
                    temperature=self.temperature(role, again=bool(correction)),
                )
                reply = asyncio.run(model.generate(request))
                try:
                    return convert(read_json(reply.message.content, schema, cut_off=reply.stop == "length"))
                except InvalidReply as mistake:
                    if model.turn > reasks:
                        raise
                    said = Message("assistant", clip(reply.message.content, room // 2) or "…")
                    correction = (said, Message("user", render("reask.md", mistake=mistake)))

        return self.within_context(role, converse)
