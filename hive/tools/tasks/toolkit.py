"""TaskToolkit."""

from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from hive.memory.store import HiveStore
from hive.memory.tasks import TodoItem
from hive.tools.base import ToolError, tool
from hive.tools.stateful import StatefulToolkit, choice, not_found, storable

PRIORITIES = ("high", "medium", "low")
_STATUSES = {"pending": "pending", "done": "done", "completed": "done", "all": ""}


class TaskToolkit(StatefulToolkit):
    """A to-do list in a shared `store`, or in a SQLite file at `db_path`; by default the daemon's."""

    def __init__(
        self, store: HiveStore | None = None, db_path: Path | str | None = None, agent_id: str = ""
    ) -> None:
        self._tasks = (store or HiveStore(db_path)).tasks
        super().__init__(agent_id)

    @tool()
    async def create_task(self, description: str, priority: str = "medium", due: str = "") -> str:
        """Create a task.

        Args:
            priority: high, medium or low.
        """
        task = await self._tasks.add(
            self._me,
            storable("description", description),
            _priority(priority) or "medium",
            storable("due", due, required=False),
        )
        return f"Created {_line(task)}"

    @tool()
    async def list_tasks(self, status: str = "pending", priority: str = "") -> str:
        """List your tasks, the most urgent first.

        Args:
            status: pending, done or all.
            priority: high, medium or low; empty for any.
        """
        tasks = await self._find(self._me, status, priority)
        return "\n".join(f"- {_line(task)}" for task in tasks) or "No tasks match."

    @tool()
    async def complete_task(self, task_id: str) -> str:
        """Mark a task as done."""
        await self._update(task_id, status="done")
        return f"Completed {task_id}."

    @tool()
    async def uncomplete_task(self, task_id: str) -> str:
        """Reopen a completed task."""
        await self._update(task_id, status="pending")
        return f"Reopened {task_id}."

    @tool()
    async def update_task(
        self, task_id: str, description: str = "", priority: str = "", due: str = ""
    ) -> str:
        """Change a task. Fields left empty stay as they are."""
        fields = {
            "description": storable("description", description, required=False).strip(),
            "priority": _priority(priority),
            "due": storable("due", due, required=False),
        }
        if not any(fields.values()):
            raise ToolError("Give a description, a priority or a due date to change.")
        await self._update(task_id, **fields)
        return f"Updated {task_id}."

    @tool()
    async def delete_task(self, task_id: str) -> str:
        """Delete a task."""
        if not await self._tasks.delete(self._me, task_id):
            raise not_found("task", task_id)
        return f"Deleted {task_id}."

    async def query_tasks(self, status: str = "pending", priority: str | None = None) -> list[dict[str, Any]]:
        """This agent's tasks, for a host application."""
        return [asdict(task) for task in await self._find(self._me, status, priority)]

    async def query_all_tasks(
        self, status: str = "pending", priority: str | None = None
    ) -> list[dict[str, Any]]:
        """Every agent's tasks, for a host application."""
        return [asdict(task) for task in await self._find(None, status, priority)]

    async def _find(self, agent_id: str | None, status: str, priority: str | None) -> list[TodoItem]:
        wanted = _STATUSES[choice("status", status or "all", tuple(_STATUSES))]
        return await self._tasks.find(agent_id, wanted, _priority(priority))

    async def _update(self, task_id: str, **fields: str) -> None:
        if not await self._tasks.update(self._me, task_id, **fields):
            raise not_found("task", task_id)


def _priority(value: str | None) -> str:
    return choice("priority", value, PRIORITIES) if value else ""


def _line(task: TodoItem) -> str:
    due = f", due {task.due}" if task.due else ""
    return f"{task.task_id} [{task.priority}, {task.status}{due}]: {task.description}"
