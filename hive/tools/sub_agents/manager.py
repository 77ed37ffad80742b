"""The life of a sub-agent: spawned, instructed, and ended one way or another."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from hive.errors import Stopped
from hive.memory.agents import AgentRecord, Status, end_agent, get_agent, living_children
from hive.memory.database import Table, Transaction, writes
from hive.memory.goals import add_goal, pending_goals, report
from hive.memory.store import HiveStore
from hive.tools.base import ToolError

MAX_DEPTH = 2
MAX_CHILDREN = 5

RunChild = Callable[[AgentRecord], Awaitable[str]]


def conclude(tx: Transaction, child: AgentRecord, status: Status, result: str) -> None:
    """End a sub-agent that the daemon runs, and wake its parent with the outcome."""
    if end_agent(tx, child.agent_id, status, result):
        news = f"Your sub-agent {child.agent_id} ({child.name}) ended as {status}."
        report(tx, child.parent_id, f"{news}\nTask: {child.task}\nResult: {result}")


class SubAgentManager(Table):
    """By default, spawning only queues the child's task, and the daemon runs it.

    Where there is no daemon, pass `run_child`. It is awaited with the new child's record (`agent_id`,
    `name`, `role`, `task`, `max_cycles`, `depth`), runs an Agent under that `agent_id`, and returns its
    answer, which `spawn_sub_agent` hands to the parent at once::

        async def run_child(child):
            agent = Agent(child.name, model, child.role, agent_id=child.agent_id, max_steps=child.max_cycles)
            return await agent.run_once(child.task, max_tool_rounds=child.max_cycles)

    An exception marks the child as failed. `Stopped` and cancellation pass through; the same spawn made
    afterwards, as in a resumed build, takes up that child again under the same id. To let children
    spawn, give them a SubAgentToolkit over this same manager, which enforces the depth.
    """

    def __init__(self, store: HiveStore, hive_dir: Path | str, run_child: RunChild | None = None) -> None:
        super().__init__(store.database)
        self.hive_dir = Path(hive_dir)
        self._agents = store.agents
        self._run_child = run_child

    async def spawn(
        self, parent_id: str, name: str, role: str, task: str, max_cycles: int = 10
    ) -> AgentRecord:
        child = await self._register(parent_id, name, role, task, max_cycles)
        if self._run_child is None:
            return child
        status: Status
        try:
            status, result = "completed", await self._run_child(child)
        except Stopped:
            raise
        except Exception as error:
            status, result = "failed", str(error) or type(error).__name__
        await self._agents.end(child.agent_id, status, result)
        return await self._agents.get(child.agent_id) or child

    @writes
    def instruct(self, tx: Transaction, child_id: str, instruction: str) -> bool:
        """Queue an instruction. False if the child has ended."""
        child = get_agent(tx, child_id)
        if child is None or child.status != "alive":
            return False
        add_goal(tx, child_id, instruction, "instruction", child.parent_id)
        return True

    @writes
    def age(self, tx: Transaction, child_id: str) -> bool:
        """Count one cycle of a child's life, and end it if that was its last. True if it expired."""
        tx.run("UPDATE agents SET age = age + 1 WHERE agent_id = ? AND status = 'alive'", child_id)
        child = get_agent(tx, child_id)
        if child is None or child.status != "alive" or child.age < child.max_cycles:
            return False
        left = "work unfinished" if pending_goals(tx, child_id) else "its own sub-agents unfinished"
        result = f"It used its {child.max_cycles} cycles with {left}. {child.result}".strip()
        conclude(tx, child, "expired", result)
        return True

    @writes
    def _register(
        self, tx: Transaction, parent_id: str, name: str, role: str, task: str, cycles: int
    ) -> AgentRecord:
        parent = get_agent(tx, parent_id) or AgentRecord(agent_id=parent_id, name=parent_id)
        siblings = living_children(tx, parent_id)
        for sibling in siblings:
            if self._run_child and (sibling.name, sibling.role, sibling.task) == (name, role, task):
                return sibling
        if parent.depth >= MAX_DEPTH:
            raise ToolError(f"Sub-agents have a maximum depth of {MAX_DEPTH}. Do this task yourself.")
        if len(siblings) >= MAX_CHILDREN:
            raise ToolError(
                f"You have the maximum of {MAX_CHILDREN} sub-agents. Wait for one, or terminate one."
            )
        child = AgentRecord(
            agent_id=tx.new_id("sub"),
            name=name,
            role=role,
            toolkits=parent.toolkits,
            model=parent.model,
            base_url=parent.base_url,
            parent_id=parent_id,
            depth=parent.depth + 1,
            task=task,
            max_cycles=cycles,
        )
        tx.insert("agents", child)
        if self._run_child is None:
            add_goal(tx, child.agent_id, task, "instruction", parent_id)
        return child
