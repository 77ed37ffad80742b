"""Delegation: awaited between standalone agents, queued between the daemon's."""

from collections.abc import Mapping
from contextvars import ContextVar

from hive.memory.goals import Goal
from hive.memory.store import HiveStore
from hive.runtime.agent import Agent
from hive.runtime.tasks import Task, TaskStatus
from hive.text import one_line
from hive.tools.base import ToolError, Toolkit, tool
from hive.tools.stateful import StatefulToolkit, find_peer, not_found, peers, roster, storable

# The agents that are waiting, one on the next, for the work that runs now.
_waiting: ContextVar[tuple[str, ...]] = ContextVar("waiting", default=())


class DelegationToolkit(Toolkit):
    """Hands a task to one of `agents` and waits for the result. It needs no daemon."""

    def __init__(self, agents: Mapping[str, Agent]) -> None:
        self._agents = agents

    @tool()
    async def delegate_task(self, agent_name: str, task: str) -> str:
        """Give a task to another agent and get its result."""
        names = {name.casefold(): name for name in self._agents}
        agent = self._agents.get(agent_name) or self._agents.get(names.get(agent_name.casefold(), ""))
        if agent is None:
            known = ", ".join(self._agents) or "none"
            raise ToolError(f"No agent is called {one_line(agent_name, 60)!r}. Agents: {known}.")
        waiting = (*_waiting.get(), self.agent_id)
        if agent.agent_id in waiting:
            raise ToolError(f"{agent.name} is waiting for this very work, so it cannot take it on.")
        token = _waiting.set(waiting)
        try:
            result = await agent.run(Task(storable("task", task)))
        finally:
            _waiting.reset(token)
        if result.status is not TaskStatus.COMPLETED:
            raise ToolError(f"{agent.name} did not finish: {result.error}")
        return result.output

    @tool()
    def list_agents(self) -> str:
        """List the agents that you can delegate to."""
        lines = [
            f"- {name}: {one_line(agent.description or agent.instructions or agent.system_prompt, 200)}"
            for name, agent in self._agents.items()
        ]
        return "\n".join(lines) or "There are no other agents."


class DelegationEngine:
    """A delegation is a goal of the receiving agent, which reports back to the sender when it ends."""

    def __init__(self, store: HiveStore) -> None:
        self._goals = store.goals

    async def delegate(self, from_agent: str, to_agent: str, objective: str) -> Goal:
        return await self._goals.add(to_agent, objective, "delegation", from_agent)

    async def check(self, from_agent: str, delegation_id: str) -> Goal | None:
        goal = await self._goals.get(delegation_id)
        return goal if goal and (goal.kind, goal.origin) == ("delegation", from_agent) else None


class DaemonDelegationToolkit(StatefulToolkit):
    """Queues a task for another of the daemon's agents."""

    def __init__(self, engine: DelegationEngine, store: HiveStore, agent_id: str = "") -> None:
        self._engine = engine
        self._store = store
        super().__init__(agent_id)

    @tool()
    async def delegate_task(self, agent_name: str, objective: str) -> str:
        """Delegate a task to another agent. You are told the result when it is done."""
        peer = await find_peer(self._store, self._me, agent_name)
        goal = await self._engine.delegate(self._me, peer.agent_id, storable("objective", objective))
        return f"Delegated to {peer.agent_id}. The delegation_id is {goal.goal_id}."

    @tool()
    async def check_delegation(self, delegation_id: str) -> str:
        """Check the status of a delegation, and its result if it has one."""
        goal = await self._engine.check(self._me, delegation_id)
        if goal is None:
            raise not_found("delegation", delegation_id)
        return f"{goal.goal_id} to {goal.agent_id}: {goal.status}.\n{goal.result}".strip()

    @tool()
    async def list_peers(self) -> str:
        """List the living agents that you can delegate to."""
        return roster(await peers(self._store, self._me))
