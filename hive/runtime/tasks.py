"""What an agent is asked, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from hive.models.types import Message, Stop, Usage


@dataclass(frozen=True)
class Task:
    instruction: str
    history: Sequence[Message] = ()  # an earlier result's `messages`, to go on with that conversation


class TaskStatus(StrEnum):
    COMPLETED = "completed"
    MAX_STEPS = "max_steps"
    BLOCKED = "blocked"  # by a guardrail
    FAILED = "failed"  # the answer was cut off or refused, or too many replies in a row were malformed


@dataclass(frozen=True, kw_only=True)
class TaskResult:
    status: TaskStatus
    output: str = ""  # the text of the last reply
    value: Any = None  # the output as the agent's `output_type`
    error: str = ""
    agent: str = ""  # who had the last word, which a handoff changes
    steps_taken: int = 0
    tool_calls_made: int = 0
    messages: tuple[Message, ...] = field(default=(), repr=False)
    usage: Usage = field(default_factory=Usage)
    stop: Stop = "end"
