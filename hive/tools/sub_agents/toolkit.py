"""SubAgentToolkit."""

import asyncio

from hive.memory.agents import AgentRecord
from hive.memory.store import HiveStore
from hive.text import one_line
from hive.tools.base import ToolError, tool
from hive.tools.notepad.manager import NotepadManager
from hive.tools.stateful import StatefulToolkit, not_found, storable, whole_number
from hive.tools.sub_agents.manager import RunChild, SubAgentManager

__all__ = ["RunChild", "SubAgentManager", "SubAgentToolkit"]

MAX_CYCLES = 1000


class SubAgentToolkit(StatefulToolkit):
    """Child agents for subtasks: at most 2 deep, and 5 living children an agent."""

    def __init__(
        self,
        manager: SubAgentManager,
        store: HiveStore,
        agent_id: str = "",
        notepad_manager: NotepadManager | None = None,
    ) -> None:
        self._manager = manager
        self._store = store
        self._notepads = notepad_manager or NotepadManager(manager.hive_dir)
        super().__init__(agent_id)

    @tool()
    async def spawn_sub_agent(self, name: str, role: str, task: str, max_cycles: int = 10) -> str:
        """Spawn a child agent for a subtask. It sees only its role and its task.

        Args:
            max_cycles: It is ended after so many cycles.
        """
        child = await self._manager.spawn(
            self._me,
            one_line(storable("name", name), 40),
            storable("role", role),
            storable("task", task),
            whole_number("max_cycles", max_cycles, MAX_CYCLES),
        )
        if child.status == "alive":
            return f"Spawned {child.agent_id} ({child.name}). You are told its result when it ends."
        if child.status != "completed":
            raise ToolError(_outcome(child))
        return _outcome(child)

    @tool()
    async def list_sub_agents(self) -> str:
        """List your sub-agents and their status."""
        children = await self._store.agents.children(self._me)
        return "\n".join(f"- {_summary(child)}" for child in children) or "You have no sub-agents."

    @tool()
    async def get_sub_agent_status(self, sub_agent_id: str) -> str:
        """Get a sub-agent's status in detail."""
        child = await self._child(sub_agent_id)
        goals = await self._store.goals.pending(child.agent_id)
        return f"{_summary(child)}\nRole: {child.role}\nTask: {child.task}\nPending goals: {len(goals)}"

    @tool()
    async def read_sub_agent_journal(self, sub_agent_id: str) -> str:
        """Read a sub-agent's notepad."""
        child = await self._child(sub_agent_id)
        return await asyncio.to_thread(self._notepads.read, child.agent_id) or "Its notepad is empty."

    @tool()
    async def send_instruction(self, sub_agent_id: str, instruction: str) -> str:
        """Give a living sub-agent further direction."""
        child = await self._child(sub_agent_id)
        if not await self._manager.instruct(child.agent_id, storable("instruction", instruction)):
            raise ToolError(f"{child.agent_id} has ended. Spawn another.")
        return f"Instruction sent to {child.agent_id}."

    @tool()
    async def get_sub_agent_result(self, sub_agent_id: str) -> str:
        """Get the result of a sub-agent that has ended."""
        child = await self._child(sub_agent_id)
        return f"{child.agent_id} is still running." if child.status == "alive" else _outcome(child)

    @tool()
    async def terminate_sub_agent(self, sub_agent_id: str) -> str:
        """End a sub-agent now, and its own sub-agents with it."""
        child = await self._child(sub_agent_id)
        ended = await self._store.agents.end(child.agent_id, "terminated")
        return f"{child.agent_id} is terminated." if ended else f"{child.agent_id} had already ended."

    async def _child(self, sub_agent_id: str) -> AgentRecord:
        child = await self._store.agents.get(sub_agent_id)
        if child is None or child.parent_id != self._me:
            raise not_found("sub-agent", sub_agent_id)
        return child


def _summary(child: AgentRecord) -> str:
    return f"{child.agent_id} ({child.name}): {child.status}, {child.age} of {child.max_cycles} cycles used"


def _outcome(child: AgentRecord) -> str:
    return f"{child.agent_id} ({child.name}) ended as {child.status}.\n{child.result}".strip()
