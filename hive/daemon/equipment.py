"""The toolkits that a daemon agent can be given, wired to the daemon's stores."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hive.errors import UsageError
from hive.i18n import tr
from hive.memory.agents import AgentRecord, get_agent
from hive.memory.folders import workspace_of
from hive.memory.semantic import SemanticMemory
from hive.memory.store import HiveStore
from hive.runtime import Toolkit
from hive.settings.load import load_settings
from hive.text import one_line
from hive.tools.a2a import A2AStore, A2AToolkit
from hive.tools.alarms import AlarmToolkit
from hive.tools.clipboard import ClipboardToolkit
from hive.tools.comms import CommsToolkit
from hive.tools.delegation import DaemonDelegationToolkit, DelegationEngine
from hive.tools.file import FileToolkit
from hive.tools.git import GitToolkit
from hive.tools.knowledge import KnowledgeToolkit
from hive.tools.links import LinkToolkit
from hive.tools.memory import MemoryToolkit
from hive.tools.notepad import NotepadManager, NotepadToolkit
from hive.tools.schedule import ScheduleToolkit
from hive.tools.shell import ShellToolkit
from hive.tools.sub_agents import SubAgentManager, SubAgentToolkit
from hive.tools.tasks import TaskToolkit
from hive.tools.web import WebToolkit
from hive.tools.world import WorldState, WorldToolkit
from hive.workspace.sandbox import UNCONFINED, Sandbox, find_sandbox


@dataclass(frozen=True)
class _Place:
    hive_dir: Path
    store: HiveStore
    agent_id: str

    @property
    def memory(self) -> SemanticMemory:
        chroma = load_settings().memory.backend == "chroma"
        return SemanticMemory(self.hive_dir, self.agent_id, "chroma" if chroma else None)

    @property
    def workspace(self) -> Path:
        """Sub-agents work in the folder of the agent that they descend from."""
        owner = self.agent_id
        with self.store.database.reading() as tx:
            while (agent := get_agent(tx, owner)) and agent.parent_id:
                owner = agent.parent_id
        return workspace_of(self.hive_dir, owner)


def _sandbox() -> Sandbox:
    return find_sandbox(load_settings().sandbox.backend) or UNCONFINED


TOOLKITS: dict[str, Callable[[_Place], Toolkit]] = {
    "a2a": lambda at: A2AToolkit(A2AStore(at.hive_dir), at.store),
    "alarms": lambda at: AlarmToolkit(at.store),
    "clipboard": lambda at: ClipboardToolkit(store=at.store, memory=at.memory),
    "comms": lambda at: CommsToolkit(at.hive_dir),
    "delegation": lambda at: DaemonDelegationToolkit(DelegationEngine(at.store), at.store),
    "file": lambda at: FileToolkit(at.workspace),
    "git": lambda at: GitToolkit(at.workspace, sandbox=_sandbox()),
    "knowledge": lambda at: KnowledgeToolkit(at.memory),
    "links": lambda at: LinkToolkit(memory=at.memory),
    "memory": lambda at: MemoryToolkit(at.hive_dir),
    "notepad": lambda at: NotepadToolkit(NotepadManager(at.hive_dir)),
    "schedule": lambda at: ScheduleToolkit(at.store),
    "shell": lambda at: ShellToolkit(at.workspace, sandbox=_sandbox()),
    "sub_agents": lambda at: SubAgentToolkit(SubAgentManager(at.store, at.hive_dir), at.store),
    "tasks": lambda at: TaskToolkit(at.store),
    "web": lambda at: WebToolkit(),
    "world": lambda at: WorldToolkit(WorldState(at.hive_dir)),
}

# Toolkits whose every change is one transaction in the daemon's databases, and so leaves a receipt.
RECEIPTED = (
    A2AToolkit,
    AlarmToolkit,
    CommsToolkit,
    DaemonDelegationToolkit,
    KnowledgeToolkit,
    MemoryToolkit,
    NotepadToolkit,
    ScheduleToolkit,
    SubAgentToolkit,
    TaskToolkit,
    WorldToolkit,
)


def toolkit_names(listed: str) -> list[str]:
    """The names in a list with commas, checked, each once."""
    names = list(dict.fromkeys(listed.lower().replace("-", "_").replace(",", " ").split()))
    for name in names:
        if name not in TOOLKITS:
            raise UsageError(
                tr(
                    "There is no toolkit '{name}'. Choose from: {names}",
                    name=one_line(name, 40),
                    names=", ".join(TOOLKITS),
                )
            )
    return names


def equip(hive_dir: Path, store: HiveStore, agent: AgentRecord) -> list[Toolkit]:
    place = _Place(hive_dir, store, agent.agent_id)
    return [TOOLKITS[name](place) for name in toolkit_names(agent.toolkits)]
