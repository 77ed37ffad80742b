"""The toolkits that keep state for each agent, or hand work to other agents."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any

from hive.errors import UsageError
from hive.memory.agents import AgentRecord
from hive.memory.semantic import SemanticMemory
from hive.memory.store import HiveStore
from hive.runtime.agent import Agent
from hive.runtime.errors import ToolError
from hive.runtime.tasks import TaskStatus
from hive.runtime.tools import Tool, Toolkit
from hive.tools.a2a import A2AStore, A2AToolkit
from hive.tools.alarms import AlarmChecker, AlarmToolkit
from hive.tools.catalog import Choice
from hive.tools.clipboard import ClipboardToolkit
from hive.tools.comms import CommsToolkit
from hive.tools.context import ToolContext
from hive.tools.delegation import DaemonDelegationToolkit, DelegationEngine, DelegationToolkit
from hive.tools.knowledge import KnowledgeToolkit
from hive.tools.links import LinkToolkit
from hive.tools.memory import MemoryToolkit
from hive.tools.notepad import NotepadManager, NotepadToolkit
from hive.tools.schedule import ScheduleToolkit
from hive.tools.sub_agents import SubAgentManager, SubAgentToolkit
from hive.tools.tasks import TaskToolkit
from hive.tools.world import WorldState, WorldToolkit

HELPER = "Do one subtask in the shared workspace, then report briefly."


class AgentTeam:
    """One agent, with the helper that it can delegate to and the sub-agents that it spawns.

    In a build they all use the role's model, tool runner and workspace toolkits, and so its budget, its audit trail and
    its files. `kits` holds those shared toolkits, and None for each that is made anew for every agent.
    """

    def __init__(self, context: ToolContext, kits: Mapping[Choice, Toolkit | None]) -> None:
        self._context = context
        self._kits = kits
        self._names = {choice.name for choice in kits}
        self._store = HiveStore(context.state_dir / "hive.db")

    async def open(self, stack: AsyncExitStack) -> list[Tool]:
        if self._context.in_daemon:
            return self._tools(self._context.agent_id, without=())
        me = re.sub(r"[^\w-]", "_", self._context.agent_id)[-40:]  # as the store wants an agent's name
        with suppress(UsageError):  # an earlier attempt has registered it
            await self._store.agents.add(me, "Works on this build.")
        if "alarms" in self._names:
            clock = asyncio.create_task(AlarmChecker(self._store).run_forever())
            stack.push_async_callback(asyncio.wait, [clock])
            stack.callback(clock.cancel)
        return self._tools(me, without=())

    def _tools(self, agent_id: str, without: Collection[str]) -> list[Tool]:
        tools = [
            each
            for choice, shared in self._kits.items()
            if choice.name not in without
            for each in choice.tools_of(shared or self._toolkit(choice.name, agent_id).bound_to(agent_id))
        ]
        if "schedule" not in self._names or self._context.in_daemon:
            return tools
        ages: Counter[str] = Counter()
        return [self._reminding(each, agent_id, ages) for each in tools]

    def _toolkit(self, name: str, agent_id: str) -> Toolkit:
        folder, store, settings = self._context.state_dir, self._store, self._context.settings
        is_queued = self._context.in_daemon

        def memory() -> SemanticMemory:
            return SemanticMemory(
                folder, agent_id, "chroma" if settings.memory.backend == "chroma" else "tfidf"
            )

        def delegation() -> Toolkit:
            if is_queued:
                return DaemonDelegationToolkit(DelegationEngine(store), store)
            return DelegationToolkit({"helper": self._helper(agent_id)})

        # Made on demand, so that only the toolkits which keep notes need the `memory` extra.
        makers: dict[str, Callable[[], Toolkit]] = {
            "a2a": lambda: A2AToolkit(A2AStore(folder), store),
            "alarms": lambda: AlarmToolkit(store),
            "clipboard": lambda: ClipboardToolkit(store, memory()),
            "comms": lambda: CommsToolkit(folder),
            "delegation": delegation,
            "knowledge": lambda: KnowledgeToolkit(memory()),
            "links": lambda: LinkToolkit(memory(), allow_private=settings.tools.web_allow_private),
            "memory": lambda: MemoryToolkit(folder),
            "notepad": lambda: NotepadToolkit(NotepadManager(folder)),
            "schedule": lambda: ScheduleToolkit(store),
            "sub_agents": lambda: SubAgentToolkit(
                SubAgentManager(store, folder, None if is_queued else self._run_child), store
            ),
            "tasks": lambda: TaskToolkit(store),
            "world": lambda: WorldToolkit(WorldState(folder)),
        }
        return makers[name]()

    def _helper(self, agent_id: str) -> Agent:
        steps = self._context.settings.orchestrator.max_tool_turns
        return self._agent("helper", f"{agent_id}-helper", HELPER, steps, {"delegation", "sub_agents"})

    async def _run_child(self, child: AgentRecord) -> str:
        steps = min(child.max_cycles, self._context.settings.orchestrator.max_tool_turns)
        agent = self._agent(child.name, child.agent_id, child.role, steps, {"delegation"})
        result = await agent.run(child.task)
        if result.status is not TaskStatus.COMPLETED:
            raise ToolError(result.error)
        return result.output

    def _agent(self, name: str, agent_id: str, role: str, steps: int, without: Collection[str]) -> Agent:
        return Agent(
            name,
            self._context.model,
            role,
            tools=self._tools(agent_id, without),
            max_steps=steps,
            agent_id=agent_id,
            tool_runner=self._context.tool_runner,
        )

    def _reminding(self, tool: Tool, agent_id: str, ages: Counter[str]) -> Tool:
        """With no daemon, a cycle is one successful tool call, and a goal that is due follows its result."""

        async def run(**checked: Any) -> str:
            schedules = await self._store.schedules.active(agent_id)
            result = await tool.run(checked)
            ages.update(each.schedule_id for each in schedules)
            due = (each.objective for each in schedules if ages[each.schedule_id] % each.every_n_cycles == 0)
            return "\n".join([result, *(f"[Scheduled goal, due now: {objective}]" for objective in due)])

        note = " Here a cycle is one tool call." if tool.name == "schedule_goal" else ""
        return replace(tool, function=run, description=tool.description + note)
