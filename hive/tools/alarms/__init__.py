"""Alarms that show a desktop notification."""

from hive.tools.alarms.checker import AlarmChecker
from hive.tools.alarms.toolkit import AlarmToolkit

__all__ = ["AlarmChecker", "AlarmToolkit"]
