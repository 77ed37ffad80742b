"""What one run carries with it."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from hive.models.types import Usage


@dataclass
class RunContext:
    """Given to hooks, guardrails and any tool parameter of this type. The model never sees it."""

    data: Any = None
    agent: str = ""
    usage: Usage = field(default_factory=Usage)
    parent: "RunContext | None" = None

    def spend(self, usage: Usage) -> None:
        """Count usage here, and in every run that waits for this one through a tool."""
        self.usage += usage
        if self.parent:
            self.parent.spend(usage)


current_run: ContextVar[RunContext | None] = ContextVar("current_run", default=None)
