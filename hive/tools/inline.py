"""The toolkits that keep state or start agents, made to work inside a build, where no daemon runs."""

import asyncio
import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hive.errors import UsageError
from hive.memory.agents import AgentRecord
from hive.memory.store import HiveStore
from hive.runtime.agent import Agent
from hive.runtime.errors import ToolError
from hive.runtime.tasks import TaskStatus
from hive.runtime.tools import Tool, Toolkit
from hive.tools.alarms import AlarmChecker
from hive.tools.catalog import Choice
from hive.tools.delegation import DelegationToolkit
from hive.tools.sub_agents import SubAgentManager, SubAgentToolkit
from hive.tools.wiring import STATEFUL_TOOLKITS, Place

if TYPE_CHECKING:
    from hive.tools.registry import ToolContext

HELPER = "Do one subtask in the shared workspace, then report briefly."


class InlineTeam:
    """One role, with the helper that it can delegate to and the sub-agents that it spawns.

    They all use the role's model, tool runner and workspace toolkits, and so its budget, its audit trail and
    its files. `kits` holds those shared toolkits, and None for each that is made anew for every agent.
    """

    def __init__(self, context: "ToolContext", kits: Mapping[Choice, Toolkit | None]) -> None:
        self._context = context
        self._kits = kits
        self._names = {choice.name for choice in kits}
        self._store = HiveStore(context.state_dir / "hive.db")

    async def open(self, stack: AsyncExitStack) -> list[Tool]:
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
        if "schedule" not in self._names:
            return tools
        ages: Counter[str] = Counter()
        return [self._reminding(each, agent_id, ages) for each in tools]

    def _toolkit(self, name: str, agent_id: str) -> Toolkit:
        folder, store = self._context.state_dir, self._store
        if name == "delegation":
            return DelegationToolkit({"helper": self._helper(agent_id)})
        if name == "sub_agents":
            return SubAgentToolkit(SubAgentManager(store, folder, self._run_child), store)
        return STATEFUL_TOOLKITS[name](Place(folder, store, agent_id, self._context.settings))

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
