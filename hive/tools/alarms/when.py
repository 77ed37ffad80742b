"""From a time as people write it to a moment."""

import re
import warnings
from datetime import datetime, timedelta

from dateutil import parser

from hive.text import one_line
from hive.tools.base import ToolError

_EXAMPLES = '"3pm", "15:00", "tomorrow 9am" or "2026-06-01 14:30"'
_DAY_WORD = re.compile(r"\b(today|tomorrow)\b", re.IGNORECASE)
_CLOCK = re.compile(r"\d:\d\d|\d\s*[ap]\.?m\b|\dT\d", re.IGNORECASE)
_SPELLINGS = (
    (re.compile(r"\bnoon\b", re.IGNORECASE), "12:00"),
    (re.compile(r"\bmidnight\b", re.IGNORECASE), "00:00"),
    # dateutil reads UTC+8 the POSIX way, as eight hours behind.
    (re.compile(r"\b(?:UTC|GMT)\s*(?=[+-])", re.IGNORECASE), ""),
)


def parse_time(text: str, now: datetime) -> float:
    """Seconds since the epoch. `now` is naive local time, and so is a text that names no zone.

    Days are added to the wall clock, so "9am" is 9am across a change of daylight saving too.
    """
    shown = one_line(text, 100)
    day_word = _DAY_WORD.search(shown)
    rest = _DAY_WORD.sub("", shown)
    for pattern, spelling in _SPELLINGS:
        rest = pattern.sub(spelling, rest)
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        if not _CLOCK.search(rest):
            raise ValueError("no time of day")
        if day_word:
            days = [today + timedelta(days=day_word[1].lower() == "tomorrow")]
        else:
            # A date in the text overrides the default day. Without one, the next such time is meant;
            # in another zone, that can fall on yesterday's date or the day after tomorrow's.
            zoned = _parse(rest, today).tzinfo is not None
            days = [today + timedelta(days=offset) for offset in ((-1, 0, 1, 2) if zoned else (0, 1))]
        moments = [_parse(rest, day).timestamp() for day in days]
    except (ValueError, OverflowError, parser.UnknownTimezoneWarning):
        raise ToolError(f"Cannot read the time {shown!r}. Write it like {_EXAMPLES}.") from None
    if upcoming := [moment for moment in moments if moment > now.timestamp()]:
        return min(upcoming)
    raise ToolError(f"{shown!r} is in the past. It is now {now:%Y-%m-%d %H:%M}.")


def _parse(text: str, day: datetime) -> datetime:
    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        return parser.parse(text, default=day)
