"""Goals that recur every so many daemon cycles. Cycles are counted across restarts."""

from msgspec import Struct

from hive.memory.database import Table, Transaction, reads, writes
from hive.memory.goals import Goal, add_goal

CYCLE = "cycle"  # the counter's name


class Schedule(Struct, frozen=True):
    schedule_id: str
    agent_id: str
    objective: str
    every_n_cycles: int
    last_fired: int


def fire_due_schedule(tx: Transaction, agent_id: str) -> Goal | None:
    """Make a goal of the agent's most overdue schedule. Missed turns are not made up for."""
    cycle = tx.counter(CYCLE)
    sql = (
        "SELECT * FROM schedules WHERE agent_id = ? AND last_fired + every_n_cycles <= ? "
        "ORDER BY last_fired + every_n_cycles, last_fired"
    )
    due = tx.row(Schedule, sql, agent_id, cycle)
    if due is None:
        return None
    tx.run("UPDATE schedules SET last_fired = ? WHERE schedule_id = ?", cycle, due.schedule_id)
    return add_goal(tx, agent_id, due.objective, "schedule", due.schedule_id)


class Schedules(Table):
    @writes
    def add(self, tx: Transaction, agent_id: str, objective: str, every_n_cycles: int) -> Schedule:
        schedule = Schedule(tx.new_id("schedule"), agent_id, objective, every_n_cycles, tx.counter(CYCLE))
        tx.insert("schedules", schedule)
        return schedule

    @reads
    def active(self, tx: Transaction, agent_id: str) -> list[Schedule]:
        return tx.rows(Schedule, "SELECT * FROM schedules WHERE agent_id = ? ORDER BY rowid", agent_id)

    @writes
    def cancel(self, tx: Transaction, agent_id: str, schedule_id: str) -> bool:
        sql = "DELETE FROM schedules WHERE agent_id = ? AND schedule_id = ?"
        return bool(tx.run(sql, agent_id, schedule_id))
