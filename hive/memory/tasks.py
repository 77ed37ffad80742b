"""Each agent's to-do list."""

from msgspec import Struct

from hive.memory.database import Table, Transaction, now, reads, writes


class TodoItem(Struct, frozen=True):
    task_id: str
    agent_id: str
    description: str
    priority: str  # high, medium or low
    due: str
    status: str  # pending or done
    created_at: str


class Tasks(Table):
    @writes
    def add(self, tx: Transaction, agent_id: str, description: str, priority: str, due: str) -> TodoItem:
        task = TodoItem(tx.new_id("task"), agent_id, description, priority, due, "pending", now())
        tx.insert("tasks", task)
        return task

    @reads
    def get(self, tx: Transaction, agent_id: str, task_id: str) -> TodoItem | None:
        return tx.row(TodoItem, "SELECT * FROM tasks WHERE agent_id = ? AND task_id = ?", agent_id, task_id)

    @reads
    def find(self, tx: Transaction, agent_id: str | None, status: str, priority: str) -> list[TodoItem]:
        """The most urgent first. No agent, an empty status or an empty priority matches all."""
        sql = (
            "SELECT * FROM tasks WHERE agent_id = coalesce(?, agent_id) AND ? IN ('', status) "
            "AND ? IN ('', priority) ORDER BY priority != 'high', priority != 'medium', rowid"
        )
        return tx.rows(TodoItem, sql, agent_id, status, priority)

    @writes
    def update(
        self,
        tx: Transaction,
        agent_id: str,
        task_id: str,
        *,
        description: str = "",
        priority: str = "",
        due: str = "",
        status: str = "",
    ) -> bool:
        """Change the fields that are not empty. False if the agent has no such task."""
        fields = {"description": description, "priority": priority, "due": due, "status": status}
        changes = ", ".join(f"{name} = coalesce(nullif(?, ''), {name})" for name in fields)
        sql = f"UPDATE tasks SET {changes} WHERE agent_id = ? AND task_id = ?"
        return bool(tx.run(sql, *fields.values(), agent_id, task_id))

    @writes
    def delete(self, tx: Transaction, agent_id: str, task_id: str) -> bool:
        return bool(tx.run("DELETE FROM tasks WHERE agent_id = ? AND task_id = ?", agent_id, task_id))
