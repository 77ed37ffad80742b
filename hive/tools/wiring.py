"""The toolkits that keep something for each agent, wired to their stores alike in a build and in the daemon."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hive.memory.semantic import SemanticMemory
from hive.memory.store import HiveStore
from hive.settings.schema import Settings
from hive.tools.a2a import A2AStore, A2AToolkit
from hive.tools.alarms import AlarmToolkit
from hive.tools.base import Toolkit
from hive.tools.clipboard import ClipboardToolkit
from hive.tools.comms import CommsToolkit
from hive.tools.knowledge import KnowledgeToolkit
from hive.tools.links import LinkToolkit
from hive.tools.memory import MemoryToolkit
from hive.tools.notepad import NotepadManager, NotepadToolkit
from hive.tools.schedule import ScheduleToolkit
from hive.tools.tasks import TaskToolkit
from hive.tools.world import WorldState, WorldToolkit


@dataclass(frozen=True)
class Place:
    """Where one agent's state is kept."""

    hive_dir: Path
    store: HiveStore
    agent_id: str
    settings: Settings

    @property
    def memory(self) -> SemanticMemory:
        """Made on demand, so that only the toolkits which keep notes need the `memory` extra."""
        chroma = self.settings.memory.backend == "chroma"
        return SemanticMemory(self.hive_dir, self.agent_id, "chroma" if chroma else "tfidf")


# Delegation and sub-agents are left to the caller: a build awaits such work, and the daemon queues it.
STATEFUL_TOOLKITS: Mapping[str, Callable[[Place], Toolkit]] = {
    "a2a": lambda at: A2AToolkit(A2AStore(at.hive_dir), at.store),
    "alarms": lambda at: AlarmToolkit(at.store),
    "clipboard": lambda at: ClipboardToolkit(at.store, at.memory),
    "comms": lambda at: CommsToolkit(at.hive_dir),
    "knowledge": lambda at: KnowledgeToolkit(at.memory),
    "links": lambda at: LinkToolkit(at.memory, allow_private=at.settings.tools.web_allow_private),
    "memory": lambda at: MemoryToolkit(at.hive_dir),
    "notepad": lambda at: NotepadToolkit(NotepadManager(at.hive_dir)),
    "schedule": lambda at: ScheduleToolkit(at.store),
    "tasks": lambda at: TaskToolkit(at.store),
    "world": lambda at: WorldToolkit(WorldState(at.hive_dir)),
}
