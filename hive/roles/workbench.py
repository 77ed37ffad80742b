"""A role at work on files: the one tool loop, in a tree of its own, with every step on record."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from hive.models.types import Message, ToolCall
from hive.recipes.environments import Lab
from hive.recipes.sites import InstallError, Site
from hive.roles.profiles import Role
from hive.roles.prompts import system_prompt
from hive.roles.recording import RecordedModel
from hive.roles.team import Team
from hive.runtime import Agent, TaskResult, Tool
from hive.runtime.calls import RunCall
from hive.storage.records import PlannedTask
from hive.text import one_line
from hive.workspace.snapshots import snapshot
from hive.workspace.trees import Tree

_READ_ONLY = {"file_read", "list_dir", "git_status", "git_diff", "git_log"}
_NEED_NO_REPOSITORY = {"file_read", "file_write", "file_edit", "list_dir"}


class ToolStep(Struct):
    call: ToolCall
    result: Message
    tree: str  # the files as the call left them
    refusals: list[str]
    turn: int  # a sub-agent's own calls move both counters on
    calls: int


@dataclass(frozen=True)
class Bench:
    """Where one attempt at a task is worked."""

    team: Team
    lab: Lab
    task: PlannedTask
    key: str
    installable: Tree  # lends its dependencies while the task's own cannot be installed
    state_dir: Path

    @contextmanager
    def site(self, tree: Tree) -> Iterator[Site]:
        with ExitStack() as stack:
            try:
                site = stack.enter_context(self.lab.site(tree))
            except InstallError:
                site = stack.enter_context(self.lab.site(self.installable))
                site.checkout.lay_out(tree)
            yield site


@dataclass(frozen=True)
class Session:
    tree: Tree
    refusals: list[str]
    text: str  # the last reply, which may hold files
    cut_off: bool


def work(
    bench: Bench,
    role: Role,
    label: str,
    tree: Tree,
    prompt: Callable[[int, bool], str],
    *,
    may_write: Callable[[str], str | None],
    small_cap: int,
    again: bool = False,
    blank: bool = False,
    finished: Callable[[Tree], bool] = lambda tree: False,
) -> Session:
    """`prompt` is given the room for files, and whether the model has tools.

    On a `blank` sheet there is nothing to list, edit or compare yet, so such tools are described later.
    """
    team = bench.team

    async def run(
        room: int, model: RecordedModel, journal: _ToolJournal, tools: Sequence[Tool]
    ) -> TaskResult:
        agent = Agent(
            role.name,
            model,
            system_prompt=system_prompt(role, team.small),
            tools=tools,
            max_steps=team.settings.orchestrator.max_tool_turns,
            temperature=team.temperature(role, again=again),
            max_tokens=team.reply_cap(role, small_cap),
            max_result_chars=max(room // 2, 200),
            tool_runner=journal,
            stop_when=lambda messages: finished(journal.tree) or _going_in_circles(messages),
        )
        return await agent.run(prompt(room, bool(tools)))

    async def equip(room: int, model: RecordedModel, journal: _ToolJournal) -> TaskResult:
        if not (role.tools and model.capabilities().tool_calls):
            return await run(room, model, journal, ())
        from hive.tools.registry import ToolContext, open_tools

        with bench.site(tree) as journal.site:
            site = journal.site
            context = ToolContext(
                site.folder, bench.state_dir, f"{role.name}-{bench.task.id}", team.settings, model,
                site.sandbox, site.policy, site.env, may_write, journal,
            )  # fmt: skip
            async with open_tools(role.tools, context) as tools:
                return await run(room, model, journal, tools)

    def act(room: int) -> Session:
        model = team.conversation(role, f"{bench.key}.{label}", bench.task)
        model.first_tools = role.first_tools if blank else ()
        journal = _ToolJournal(bench, model, tree)
        result = asyncio.run(equip(room, model, journal))
        return Session(journal.tree, journal.refusals, result.output, result.stop == "length")

    return team.within_context(role, act)


class _ToolJournal:
    """Runs each tool call once. A resume gets the stored result, and the files as the call left them."""

    def __init__(self, bench: Bench, model: RecordedModel, tree: Tree) -> None:
        self.site: Site | None = None
        self.tree = self._start = self._on_disk = tree
        self.refusals: list[str] = []
        self._bench, self._model = bench, model
        self._calls = 0
        self._has_repository = False

    async def __call__(self, call: ToolCall, run: RunCall) -> Message:
        self._calls += 1
        key = f"{self._model.key}.tool{self._calls}"
        step = self._bench.team.audit.find(key, ToolStep) or await self._perform(key, call, run)
        self.tree, self.refusals = self.tree.store.tree(step.tree), step.refusals
        self._model.turn, self._calls = step.turn, step.calls
        return step.result

    async def _perform(self, key: str, call: ToolCall, run: RunCall) -> ToolStep:
        team, task, site, started = self._bench.team, self._bench.task, self.site, time.monotonic()
        self._prepare(call)
        result = await run()
        self._prepare(call)  # a sub-agent's stored steps may have moved the tree on
        content = site.without_paths(result.content) if site else result.content
        # A file is shown as it is, or an edit to it would not fit.
        content = team.redact(site.masked(content) if site and call.name not in _READ_ONLY else content)
        if site and call.name not in _READ_ONLY:
            planned = [*task.files, task.tests]
            self._on_disk, self.refusals = snapshot(
                site.folder, self.tree, team.recipe.ignored, planned, site.checkout.laid_out
            )
        step = ToolStep(
            call,
            replace(result, content=content),
            self._on_disk.sha,
            self.refusals,
            self._model.turn,
            self._calls,
        )
        summary = f"{one_line(call.name, 40)} {one_line(call.arguments, 70)}" + (
            " ✗" if result.is_error else ""
        )
        team.audit.record("tool", summary, step, key=key, task=task.key, seconds=time.monotonic() - started)
        return step

    def _prepare(self, call: ToolCall) -> None:
        if not self.site:
            return
        if self._on_disk.sha != self.tree.sha:
            self._bench.lab.lay_out(self.site, self.tree)
            self._on_disk, self._has_repository = self.tree, False
        if not self._has_repository and call.name not in _NEED_NO_REPOSITORY:
            self.site.checkout.make_repository(self._start)
            self._has_repository = True


def _going_in_circles(messages: Sequence[Message]) -> bool:
    """The same calls twice running, or one set of calls over and over between others."""
    rounds = [
        [(c.name, c.arguments) for c in message.tool_calls] for message in messages if message.tool_calls
    ]
    writes = any(name in ("file_write", "file_edit") for name, _ in rounds[-1])
    return rounds[-2:-1] == rounds[-1:] or (writes and rounds.count(rounds[-1]) > 2)
