"""ScheduleToolkit."""

from hive.memory.store import HiveStore
from hive.text import one_line
from hive.tools.base import tool
from hive.tools.stateful import StatefulToolkit, not_found, storable, whole_number

MAX_INTERVAL = 1_000_000_000


class ScheduleToolkit(StatefulToolkit):
    """Recurring goals, which the daemon fires every so many cycles."""

    def __init__(self, store: HiveStore, agent_id: str = "") -> None:
        self._schedules = store.schedules
        super().__init__(agent_id)

    @tool()
    async def schedule_goal(self, objective: str, every_n_cycles: int) -> str:
        """Give yourself a goal that recurs every so many daemon cycles."""
        interval = whole_number("every_n_cycles", every_n_cycles, MAX_INTERVAL)
        schedule = await self._schedules.add(self._me, storable("objective", objective), interval)
        return f"Scheduled {schedule.schedule_id}, every {interval} cycles."

    @tool()
    async def list_schedules(self) -> str:
        """List your active schedules."""
        lines = [
            f"- {each.schedule_id}, every {each.every_n_cycles} cycles: {one_line(each.objective, 300)}"
            for each in await self._schedules.active(self._me)
        ]
        return "\n".join(lines) or "No active schedules."

    @tool()
    async def cancel_schedule(self, schedule_id: str) -> str:
        """Cancel a schedule."""
        if not await self._schedules.cancel(self._me, schedule_id):
            raise not_found("schedule", schedule_id)
        return f"Cancelled {schedule_id}."
