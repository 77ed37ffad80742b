"""Goals that recur."""

from hive.tools.schedule.toolkit import ScheduleToolkit

__all__ = ["ScheduleToolkit"]
