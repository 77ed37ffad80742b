"""The one way in which a role is run: on the agent loop, with its tools, and asked again if its reply is unusable."""

import asyncio
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar

from hive.errors import Stopped
from hive.i18n import english
from hive.models.errors import ContextOverflow
from hive.models.types import Message
from hive.repo.editor import Editor
from hive.repo.excerpts import Excerpt, excerpts
from hive.roles import schemas
from hive.roles.context import OUTSIDE_THE_REQUEST, RoleContext
from hive.roles.conversation import RoleConversation
from hive.roles.exploration import Exploration, setting_of
from hive.roles.models import seat_of
from hive.roles.opening import Opening
from hive.roles.pace import Pace
from hive.roles.policy import Purpose, ReplyFormat, RolePolicy
from hive.roles.prompts import render
from hive.roles.replies.objects import GaveUp, InvalidReply, read_json
from hive.roles.services import Services
from hive.roles.working_copy import WorkingCopy, Workplace
from hive.runtime import Agent, Task, Tool
from hive.runtime.loop import AgentRun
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
    tree: Tree  # as the role's tools left it
    refusals: list[str]
    unfinished: Sequence[str] = ()  # the calls that it made, if it was stopped before it was done
    messages: Sequence[Message] = ()  # the whole conversation, after the system message
    setting: str = ""  # in which its reasoning holds; "" if advice was put between its messages

    def fields(self, form: ReplyFormat) -> dict[str, Any]:
        return form.complete(read_json(self.text, form.schema, cut_off=self.cut_off))


@dataclass(frozen=True)
class RoleCall:
    role: str
    key: str  # of its steps in the journal
    purpose: Purpose
    prompt: Prompt
    place: Workplace
    task: PlannedTask | None = None
    paths: Sequence[str] = ()  # the files at hand, beside the task's, whose instructions apply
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
    exploration: Exploration | None = field(default=None, kw_only=True)

    @cached_property
    def opening(self) -> Opening:
        window = self.services.models.capabilities("coder").context_tokens
        return Opening(self.context, self.services.store.tree(self.context.origin), window)

    @property
    def editor(self) -> Editor:
        return Editor(lambda text: self.opening.secrets.masked(self.services.journal.redact(text)))

    def excerpts(self, tree: Tree, paths: Iterable[str], query: str, room: int) -> list[Excerpt]:
        return excerpts(tree, map(tree.resolved, paths), query, room, hidden=self.opening.secrets.hides)

    def is_kept_from_diffs(self, path: str) -> bool:
        return self.context.recipe.is_lock_file(path) or self.opening.secrets.hides(path)

    def explored(self, room: int, *, has_tools: bool) -> Exploration | None:
        """The exploration, where a conversation can go on from it."""
        found = self.exploration
        return found if found and has_tools and found.size <= self.opening.most_shared(room) else None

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
        return self.run(call, lambda reply: convert(reply.fields(form)), schemas.as_guide(form.guide))

    def seated(self, role: str, *, is_retry: bool) -> Self:
        """A larger model that takes over from a small one is not treated as small."""
        if (
            not self.context.policies[role].small
            or self.services.models.capabilities(seat_of(role, is_retry=is_retry)).small
        ):
            return self
        policies = {**self.context.policies, role: RolePolicy()}
        return dataclasses.replace(self, context=dataclasses.replace(self.context, policies=policies))

    def _room(self, call: RoleCall) -> int:
        context, window = self.context, self.services.models.capabilities(call.seat).context_tokens
        tokens = min(context.settings.orchestrator.prompt_tokens, window // 2)
        room = tokens * _CHARACTERS_PER_TOKEN - min(len(context.words.text), tokens)
        return min(room, self.context.policies[call.role].prompt_characters)

    async def _converse(
        self, call: RoleCall, room: int, read: Callable[[RoleReply], T], guide: schemas.Schema | None
    ) -> T:
        role, policy = self.context.roles[call.role], self.context.policies[call.role]
        files, secrets = WorkingCopy(call.place), self.opening.secrets
        images = () if call.role in OUTSIDE_THE_REQUEST else self.context.words.images
        conversation = RoleConversation(
            self.services, call.seat, call.key, call.task, files, secrets.masked, images
        )
        window = conversation.capabilities().context_tokens
        reply_tokens, result_characters = (
            min(policy.reply_tokens(role, call.purpose), window // 3),
            max(room // 2, 200),
        )
        pace = Pace(self.context.settings.orchestrator.max_tool_turns, window - reply_tokens)
        async with AsyncExitStack() as held:
            tools = await self._open_tools(call, conversation, held, result_characters)
            paths = [*call.paths, *([*call.task.files, call.task.tests] if call.task else ())]
            system, preface = self.opening.messages(call.role, room, paths, has_tools=bool(tools))
            setting = setting_of(conversation.name, system, (tool.name for tool in tools))
            history, lead = self._history(call, room, setting, has_tools=bool(tools))
            agent = Agent(
                role.name,
                conversation,
                system_prompt=system,
                tools=tools,
                max_steps=pace.turns,
                max_tokens=reply_tokens,
                max_result_chars=result_characters,
                hooks=[pace.follow],
                tool_runner=pace.announcing(conversation.run_tool),
                stop_when=lambda messages: pace.is_over(messages[len(history) + 1 :]),
            )
            agent.output = _Guide(guide) if guide else None
            prompt = "\n\n".join(filter(None, (lead, preface, call.prompt(room, bool(tools)))))
            task, reasks = Task(prompt, history), 0
            while True:
                agent.temperature = policy.temperature(role, is_retry=call.is_retry or reasks > 0)
                result = await agent.run(task)
                if is_stopped := result.messages[-1].role == "tool":
                    closing = Task(render("closing.md"), result.messages)
                    result = await AgentRun(agent, closing, max_tool_rounds=0).finish()
                reply = RoleReply(
                    result.output,
                    result.stop == "length",
                    files.tree,
                    files.refusals,
                    conversation.trail if is_stopped else (),
                    result.messages[1:],
                    "" if conversation.is_advised else setting,
                )
                try:
                    return read(reply)
                except InvalidReply as mistake:
                    if (reasks := reasks + 1) > call.reasks or isinstance(mistake, GaveUp):
                        raise
                    *earlier, last = result.messages
                    # Its reasoning is bound to its words, so a reply that is cut or has calls goes back without.
                    is_whole = 0 < len(last.content) <= room // 2 and not last.tool_calls
                    said = last if is_whole else Message("assistant", clip(last.content, room // 2) or "…")
                    task = Task(render(call.reask_template, mistake=mistake), (*earlier, said))

    def _history(
        self, call: RoleCall, room: int, setting: str, *, has_tools: bool
    ) -> tuple[tuple[Message, ...], str]:
        """The messages that a conversation goes on from, and the words that lead over to the role's own."""
        if not (explored := self.explored(room, has_tools=has_tools)):
            return (), ""
        changed = call.place.tree.changes_since(self.services.store.tree(explored.tree))
        history = explored.messages if setting == explored.setting else ()
        return history, render(
            "explored.md", changed=list(changed), readings=() if history else explored.readings()
        )

    async def _open_tools(
        self, call: RoleCall, conversation: RoleConversation, held: AsyncExitStack, most_characters: int
    ) -> list[Tool]:
        role = self.context.roles[call.role]
        if not (role.tools and conversation.capabilities().tool_calls):
            return []
        from hive.roles.tools.opening import open_role_tools

        agent_id = f"{role.name}-{call.task.id}" if call.task else role.name
        return await open_role_tools(
            role,
            agent_id,
            self.context,
            self.services,
            conversation,
            held,
            editor=self.editor,
            hidden=self.opening.secrets.hides,
            most_characters=most_characters,
        )
