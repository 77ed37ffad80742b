"""The one way in which a role is run: on the agent loop, with its tools, and asked again if its reply is unusable."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import replace

from hive.errors import Stopped
from hive.i18n import english
from hive.models.errors import ContextOverflow
from hive.models.types import Message
from hive.roles import schemas
from hive.roles.context import RoleContext
from hive.roles.conversation import RoleConversation
from hive.roles.models import seat_of
from hive.roles.policy import Purpose, ReplyFormat, RolePolicy
from hive.roles.prompts import render, system_prompt
from hive.roles.replies.objects import InvalidReply, read_json
from hive.roles.services import Services
from hive.roles.working_copy import WorkingCopy, Workplace
from hive.runtime import Agent, Task, Tool
from hive.storage.records import PlannedTask
from hive.text import clip
from hive.workspace.trees import Tree

T = TypeVar("T")
Prompt = Callable[
    [int, bool], str
]  # given the characters that files and logs may take, and whether there are tools
_CHARACTERS_PER_TOKEN = 3


@dataclass(frozen=True)
class RoleReply:
    text: str
    cut_off: bool
    tree: Tree | None  # as the role's tools left it, if it had any
    refusals: list[str]


@dataclass(frozen=True)
class RoleCall:
    role: str
    key: str  # of its steps in the journal
    purpose: Purpose
    prompt: Prompt
    task: PlannedTask | None = None
    place: Workplace | None = None
    reasks: int = 0
    reask_template: str = "reask.md"
    is_retry: bool = False

    @property
    def seat(self) -> str:
        return seat_of(self.role, is_retry=self.is_retry)


@dataclass
class _Guide:
    """Constrains a reply where the server can. The reply is judged after the run, so any text passes here."""

    schema: dict[str, Any]
    instructions: str = ""

    def parse(self, text: str) -> str:
        return text


@dataclass(frozen=True)
class RoleRunner:
    context: RoleContext
    services: Services

    def run(self, call: RoleCall, read: Callable[[RoleReply], T], guide: schemas.Schema | None = None) -> T:
        """What `read` makes of the reply, or the InvalidReply that it raised last."""
        share = 1.0
        while True:
            try:
                return asyncio.run(self._converse(call, int(self._room(call) * share), read, guide))
            except ContextOverflow as error:
                share /= 3
                if share < 0.01:
                    message = english(
                        "{error} Even the shortest prompt is too long: resume with a larger --model.",
                        error=error,
                    )
                    raise Stopped(message) from error

    def ask(self, call: RoleCall, form: ReplyFormat, convert: Callable[[dict[str, Any]], T]) -> T:
        """For a reply in JSON."""

        def read(reply: RoleReply) -> T:
            return convert(form.complete(read_json(reply.text, form.schema, cut_off=reply.cut_off)))

        return self.run(call, read, schemas.as_guide(form.guide))

    def _policy(self, call: RoleCall) -> RolePolicy:
        """A larger model that takes over from a small one is not treated as small."""
        models = self.services.models
        outgrown = models.capabilities(call.role).small and not models.capabilities(call.seat).small
        return RolePolicy() if outgrown else self.context.policies[call.role]

    def _room(self, call: RoleCall) -> int:
        context, window = self.context, self.services.models.capabilities(call.seat).context_tokens
        tokens = min(context.settings.orchestrator.prompt_tokens, window // 2)
        room = tokens * _CHARACTERS_PER_TOKEN - min(len(context.words.text), tokens)
        return min(room, self._policy(call).prompt_characters)

    async def _converse(
        self, call: RoleCall, room: int, read: Callable[[RoleReply], T], guide: schemas.Schema | None
    ) -> T:
        role, policy = self.context.roles[call.role], self._policy(call)
        conversation = RoleConversation(self.services, call.seat, call.key, call.task)
        async with AsyncExitStack() as held:
            tools = await self._open_tools(call, conversation, held)
            files = conversation.files

            def is_finished(messages: Sequence[Message]) -> bool:
                return bool(call.place and files and call.place.is_finished(files.tree)) or _going_in_circles(
                    messages
                )

            agent = Agent(
                role.name,
                conversation,
                system_prompt=system_prompt(role, skills=policy.reads_skills),
                tools=tools,
                max_steps=self.context.settings.orchestrator.max_tool_turns,
                max_tokens=min(
                    policy.reply_tokens(role, call.purpose), conversation.capabilities().context_tokens // 3
                ),
                max_result_chars=max(room // 2, 200),
                tool_runner=conversation.run_tool,
                stop_when=is_finished,
            )
            agent.output = _Guide(guide) if guide else None
            task, reasks = Task(call.prompt(room, bool(tools))), 0
            while True:
                agent.temperature = policy.temperature(role, is_retry=call.is_retry or reasks > 0)
                result = await agent.run(task)
                tree, refusals = (files.tree, files.refusals) if files else (None, [])
                try:
                    return read(RoleReply(result.output, result.stop == "length", tree, refusals))
                except InvalidReply as mistake:
                    if (reasks := reasks + 1) > call.reasks:
                        raise
                    *earlier, last = result.messages
                    said = replace(last, content=clip(last.content, room // 2) or "…")
                    task = Task(render(call.reask_template, mistake=mistake), (*earlier, said))

    async def _open_tools(
        self, call: RoleCall, conversation: RoleConversation, held: AsyncExitStack
    ) -> list[Tool]:
        role, place = self.context.roles[call.role], call.place
        if not (place and role.tools and conversation.capabilities().tool_calls):
            return []
        from hive.tools.context import ToolContext
        from hive.tools.registry import open_tools

        checkout = held.enter_context(place.open(place.tree))
        conversation.files = WorkingCopy(place, checkout)
        conversation.first_tools = role.first_tools if place.is_blank else ()
        context = ToolContext(
            workspace=checkout.folder,
            state_dir=self.services.folder / "toolkits",
            agent_id=f"{role.name}-{call.task.id}" if call.task else role.name,
            settings=self.context.settings,
            model=conversation,
            sandbox=checkout.sandbox,
            policy=checkout.policy,
            env=checkout.env,
            may_write=place.may_write,
            tool_runner=conversation.run_tool,
            restricts_shell=call.purpose != "recipe",
        )
        return await held.enter_async_context(open_tools(role.tools, context))


def _going_in_circles(messages: Sequence[Message]) -> bool:
    """The same calls twice running, or one set of calls over and over between others."""
    rounds = [
        [(c.name, c.arguments) for c in message.tool_calls] for message in messages if message.tool_calls
    ]
    writes = any(name in ("file_write", "file_edit") for name, _ in rounds[-1])
    return rounds[-2:-1] == rounds[-1:] or (writes and rounds.count(rounds[-1]) > 2)
