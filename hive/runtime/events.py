"""What happens during a run, as hooks and streams see it."""

from dataclasses import dataclass

from hive.models.types import Message, Reply, Request, ToolCall
from hive.runtime.tasks import Task, TaskResult


@dataclass(frozen=True)
class RunStarted:
    task: Task


@dataclass(frozen=True)
class ModelAsked:
    request: Request


@dataclass(frozen=True)
class TextDelta:
    """A piece of a reply that is still being written. Only `Agent.stream` yields these."""

    text: str


@dataclass(frozen=True)
class ModelReplied:
    reply: Reply


@dataclass(frozen=True)
class ToolStarted:
    call: ToolCall


@dataclass(frozen=True)
class ToolFinished:
    call: ToolCall
    result: Message


@dataclass(frozen=True)
class HandedOff:
    source: str
    target: str


@dataclass(frozen=True)
class RunFinished:
    result: TaskResult


Event = (
    RunStarted | ModelAsked | TextDelta | ModelReplied | ToolStarted | ToolFinished | HandedOff | RunFinished
)
