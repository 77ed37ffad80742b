"""Alarms that show a desktop notification."""

from hive.tools.alarms.toolkit import AlarmChecker, AlarmToolkit

__all__ = ["AlarmChecker", "AlarmToolkit"]
