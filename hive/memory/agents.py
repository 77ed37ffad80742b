"""The agents that the daemon runs, sub-agents included."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from hive.errors import UsageError
from hive.i18n import tr
from hive.memory.database import Table, Transaction, reads, writes
from hive.memory.goals import close_goal, pending_goals
from hive.text import one_line

Status = Literal["alive", "completed", "failed", "expired", "terminated", "removed"]

_NAME = re.compile(r"(?!sub-\d+$)\w[\w-]{0,39}", re.IGNORECASE)


class AgentRecord(Struct, frozen=True, kw_only=True):
    agent_id: str
    name: str
    role: str = ""
    toolkits: str = ""  # names, separated by commas
    model: str | None = None
    base_url: str | None = None
    status: Status = "alive"
    # The rest concerns sub-agents.
    parent_id: str = ""
    depth: int = 0
    task: str = ""
    max_cycles: int = 0
    age: int = 0
    result: str = ""


def get_agent(tx: Transaction, agent_id: str) -> AgentRecord | None:
    return tx.row(AgentRecord, "SELECT * FROM agents WHERE agent_id = ?", agent_id)


def living_children(tx: Transaction, agent_id: str) -> list[AgentRecord]:
    return tx.rows(AgentRecord, "SELECT * FROM agents WHERE parent_id = ? AND status = 'alive'", agent_id)


def eldest_ancestor(tx: Transaction, agent_id: str) -> str:
    """The agent in whose folder this one works: itself, unless it is a sub-agent."""
    while (agent := get_agent(tx, agent_id)) and agent.parent_id:
        agent_id = agent.parent_id
    return agent_id


def end_agent(tx: Transaction, agent_id: str, status: Status, result: str = "") -> bool:
    """End a living agent, with its descendants and all that would wake it. False if it had ended."""
    sql = "UPDATE agents SET status = ?, result = ? WHERE agent_id = ? AND status = 'alive'"
    if not tx.run(sql, status, result, agent_id):
        return False
    for child in living_children(tx, agent_id):
        end_agent(tx, child.agent_id, "terminated")
    for goal in pending_goals(tx, agent_id):
        close_goal(tx, goal, "cancelled", f"{agent_id} ended as {status}.")
    tx.run("DELETE FROM schedules WHERE agent_id = ?", agent_id)
    tx.run("UPDATE accounts SET job_id = NULL WHERE agent_id = ?", agent_id)
    return True


class Agents(Table):
    @writes
    def add(
        self,
        tx: Transaction,
        name: str,
        role: str = "",
        *,
        toolkits: Sequence[str] = (),
        model: str | None = None,
        base_url: str | None = None,
    ) -> AgentRecord:
        """Register an agent, whose id is its name. A removed one comes back with what it had stored."""
        if not _NAME.fullmatch(name):
            raise UsageError(
                tr(
                    "'{name}' cannot name an agent. Use up to 40 letters, digits, - and _, "
                    "and leave names like sub-1 to sub-agents.",
                    name=one_line(name, 50),
                )
            )
        earlier = get_agent(tx, name)
        if earlier and earlier.status == "alive":
            raise UsageError(
                tr("There is already an agent called {name}. Choose another name.", name=earlier.name)
            )
        name = earlier.agent_id if earlier else name
        agent = AgentRecord(
            agent_id=name, name=name, role=role, toolkits=",".join(toolkits), model=model, base_url=base_url
        )
        tx.run("DELETE FROM agents WHERE agent_id = ?", name)
        tx.insert("agents", agent)
        return agent

    @reads
    def get(self, tx: Transaction, agent_id: str) -> AgentRecord | None:
        return get_agent(tx, agent_id)

    @reads
    def find(self, tx: Transaction, name: str) -> AgentRecord | None:
        """The living agent with this id or, failing that, this name, in any letter case."""
        sql = (
            "SELECT * FROM agents WHERE status = 'alive' AND (agent_id = ? OR name = ?) "
            "ORDER BY agent_id != ?, rowid"
        )
        return tx.row(AgentRecord, sql, *[name.strip()] * 3)

    @reads
    def living(self, tx: Transaction) -> list[AgentRecord]:
        return tx.rows(AgentRecord, "SELECT * FROM agents WHERE status = 'alive' ORDER BY rowid")

    @reads
    def children(self, tx: Transaction, agent_id: str) -> list[AgentRecord]:
        return tx.rows(AgentRecord, "SELECT * FROM agents WHERE parent_id = ? ORDER BY rowid", agent_id)

    @writes
    def end(self, tx: Transaction, agent_id: str, status: Status, result: str = "") -> bool:
        return end_agent(tx, agent_id, status, result)
