"""Which of the queued builds may start."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hive.builds.queue import QueueEntry
from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.schema import Daemon
from hive.text import one_line


@dataclass(frozen=True)
class Caps:
    machine: int
    agent: int
    agents: Mapping[str, int] = field(default_factory=dict)  # those with a cap of their own

    @classmethod
    def from_settings(cls, settings: Daemon) -> "Caps":
        return cls(
            _overridden("HIVE_MAX_CONCURRENCY", settings.max_concurrency),
            _overridden("HIVE_AGENT_CONCURRENCY", settings.agent_concurrency),
            settings.agent_caps or {},
        )

    def admit(self, queued: Sequence[QueueEntry], running: Sequence[QueueEntry]) -> list[QueueEntry]:
        """Oldest first. A build that must wait holds up later ones of its project, and no others."""
        load = Counter(entry.agent for entry in running)
        taken = {entry.project for entry in running}
        admitted = []
        for entry in queued:
            cap = self.agents.get(entry.agent, self.agent)
            if load.total() < self.machine and load[entry.agent] < cap and entry.project not in taken:
                admitted.append(entry)
                load[entry.agent] += 1
            taken.add(entry.project)
        return admitted


def _overridden(variable: str, saved: int) -> int:
    value = os.environ.get(variable, "").strip()
    if not value:
        return saved
    if not (value.isdecimal() and len(value) < 10 and int(value) >= 1):
        raise UsageError(
            tr(
                "{variable} is '{value}'. Set it to a whole number from 1, or unset it.",
                variable=variable,
                value=one_line(value, 40),
            )
        )
    return int(value)
