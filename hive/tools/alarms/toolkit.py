"""AlarmToolkit."""

from datetime import datetime
from pathlib import Path

from hive.memory.alarms import Alarm
from hive.memory.store import HiveStore
from hive.tools.alarms.checker import AlarmChecker
from hive.tools.alarms.when import parse_time
from hive.tools.base import ToolError, tool
from hive.tools.stateful import StatefulToolkit, not_found, storable

__all__ = ["AlarmChecker", "AlarmToolkit"]

MAX_YEARS = 100


class AlarmToolkit(StatefulToolkit):
    """Alarms in a shared `store` or at `db_path`. The daemon, or an AlarmChecker, rings them."""

    def __init__(
        self, store: HiveStore | None = None, db_path: Path | str | None = None, agent_id: str = ""
    ) -> None:
        self._alarms = (store or HiveStore(db_path)).alarms
        super().__init__(agent_id)

    @tool()
    async def set_alarm(
        self, description: str, hours: str = "0", minutes: str = "0", seconds: str = "0"
    ) -> str:
        """Set an alarm that notifies the user after a delay."""
        try:
            parts = [float(part or 0) for part in (hours, minutes, seconds)]
        except ValueError:
            raise ToolError("hours, minutes and seconds must be numbers.") from None
        if not (all(part >= 0 for part in parts) and any(parts)):
            raise ToolError("The delay must be positive. Give hours, minutes or seconds.")
        fire_at = datetime.now().timestamp() + parts[0] * 3600 + parts[1] * 60 + parts[2]
        return await self._set(description, fire_at)

    @tool()
    async def set_alarm_at(self, description: str, time: str) -> str:
        """Set an alarm that notifies the user at a given time.

        Args:
            time: Local time, like "3pm", "15:00", "tomorrow 9am" or "2026-06-01 14:30".
        """
        return await self._set(description, parse_time(time, datetime.now()))

    @tool()
    async def list_alarms(self) -> str:
        """List your pending alarms."""
        alarms = await self._alarms.pending(self._me)
        return "\n".join(f"- {_line(alarm)}" for alarm in alarms) or "No pending alarms."

    @tool()
    async def cancel_alarm(self, alarm_id: str) -> str:
        """Cancel a pending alarm."""
        if not await self._alarms.cancel(self._me, alarm_id):
            raise not_found("pending alarm", alarm_id)
        return f"Cancelled {alarm_id}."

    async def _set(self, description: str, fire_at: float) -> str:
        if fire_at > datetime.now().timestamp() + MAX_YEARS * 366 * 86400:
            raise ToolError(f"An alarm can be at most {MAX_YEARS} years away.")
        return f"Set {_line(await self._alarms.add(self._me, storable('description', description), fire_at))}"


def _line(alarm: Alarm) -> str:
    when = datetime.fromtimestamp(alarm.fire_at).astimezone()
    return f"{alarm.alarm_id} for {when:%Y-%m-%d %H:%M:%S %Z}: {alarm.description}"
