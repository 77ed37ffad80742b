"""Goals: the only thing that makes a daemon agent think, and so the only thing that costs tokens."""

from typing import Literal

from msgspec import Struct

from hive.memory.database import Table, Transaction, now, reads, writes

Kind = Literal["instruction", "schedule", "delegation", "message", "report"]


class Goal(Struct, frozen=True):
    goal_id: str
    agent_id: str
    objective: str
    kind: Kind
    origin: str  # the schedule, the delegating agent or the message that it came from
    status: Literal["pending", "completed", "failed", "cancelled"] = "pending"
    result: str = ""  # while pending: what it is waiting for, if anything
    stalls: int = 0  # starts since it last got a step further
    created_at: str = ""


def add_goal(tx: Transaction, agent_id: str, objective: str, kind: Kind, origin: str = "") -> Goal:
    goal = Goal(tx.new_id("goal"), agent_id, objective, kind, origin, created_at=now())
    tx.insert("goals", goal)
    return goal


def pending_goals(tx: Transaction, agent_id: str) -> list[Goal]:
    sql = "SELECT * FROM goals WHERE agent_id = ? AND status = 'pending' ORDER BY rowid"
    return tx.rows(Goal, sql, agent_id)


def close_goal(tx: Transaction, goal: Goal, status: str, result: str) -> bool:
    """End a pending goal, and report to the agent that delegated it. False if it had ended already."""
    sql = "UPDATE goals SET status = ?, result = ? WHERE goal_id = ? AND status = 'pending'"
    if not tx.run(sql, status, result, goal.goal_id):
        return False
    tx.run("DELETE FROM steps WHERE goal_id = ?", goal.goal_id)
    tx.drop_receipts(goal.goal_id)
    if goal.kind == "delegation":
        news = f"Your delegation {goal.goal_id} to {goal.agent_id} ended as {status}."
        report(tx, goal.origin, f"{news}\nObjective: {goal.objective}\nResult: {result}")
    return True


def report(tx: Transaction, agent_id: str, news: str) -> None:
    """Wake a living agent with the outcome of work that it handed out, so that it need not poll."""
    if tx.value("SELECT 1 FROM agents WHERE agent_id = ? AND status = 'alive'", agent_id):
        add_goal(tx, agent_id, news, "report")


class Goals(Table):
    @writes
    def add(
        self, tx: Transaction, agent_id: str, objective: str, kind: Kind = "instruction", origin: str = ""
    ) -> Goal:
        return add_goal(tx, agent_id, objective, kind, origin)

    @writes
    def cancel(self, tx: Transaction, agent_id: str, goal_id: str) -> bool:
        """A goal that is under way ends before its next step."""
        goal = tx.row(Goal, "SELECT * FROM goals WHERE agent_id = ? AND goal_id = ?", agent_id, goal_id)
        return goal is not None and close_goal(tx, goal, "cancelled", "")

    @reads
    def get(self, tx: Transaction, goal_id: str) -> Goal | None:
        return tx.row(Goal, "SELECT * FROM goals WHERE goal_id = ?", goal_id)

    @reads
    def pending(self, tx: Transaction, agent_id: str) -> list[Goal]:
        return pending_goals(tx, agent_id)

    @reads
    def recent(self, tx: Transaction, agent_id: str, limit: int = 10, *, ended: bool = False) -> list[Goal]:
        """The agent's latest goals, oldest first. With `ended`, pending ones are left out."""
        sql = (
            "SELECT * FROM goals WHERE agent_id = ? AND NOT (? AND status = 'pending') "
            "ORDER BY rowid DESC LIMIT ?"
        )
        return tx.rows(Goal, sql, agent_id, ended, limit)[::-1]
