"""The toolkits that a daemon agent can be given, wired to the daemon's stores."""

from collections.abc import Callable
from pathlib import Path

from hive.errors import UsageError
from hive.i18n import tr
from hive.memory.agents import AgentRecord, eldest_ancestor
from hive.memory.folders import workspace_of
from hive.memory.store import HiveStore
from hive.runtime import Toolkit
from hive.settings.load import load_settings
from hive.text import one_line
from hive.tools.a2a import A2AToolkit
from hive.tools.alarms import AlarmToolkit
from hive.tools.comms import CommsToolkit
from hive.tools.delegation import DaemonDelegationToolkit, DelegationEngine
from hive.tools.file import FileToolkit
from hive.tools.git import GitToolkit
from hive.tools.knowledge import KnowledgeToolkit
from hive.tools.memory import MemoryToolkit
from hive.tools.notepad import NotepadToolkit
from hive.tools.schedule import ScheduleToolkit
from hive.tools.shell import ShellToolkit
from hive.tools.sub_agents import SubAgentManager, SubAgentToolkit
from hive.tools.tasks import TaskToolkit
from hive.tools.web import WebToolkit
from hive.tools.wiring import STATEFUL_TOOLKITS, Place
from hive.tools.world import WorldToolkit
from hive.workspace.sandbox import UNCONFINED, Sandbox, find_sandbox


def _workspace(at: Place) -> Path:
    with at.store.database.reading() as tx:
        return workspace_of(at.hive_dir, eldest_ancestor(tx, at.agent_id))


def _sandbox(at: Place) -> Sandbox:
    return find_sandbox(at.settings.sandbox.backend) or UNCONFINED


TOOLKITS: dict[str, Callable[[Place], Toolkit]] = {
    **STATEFUL_TOOLKITS,
    "delegation": lambda at: DaemonDelegationToolkit(DelegationEngine(at.store), at.store),
    "file": lambda at: FileToolkit(_workspace(at)),
    "git": lambda at: GitToolkit(_workspace(at), sandbox=_sandbox(at)),
    "shell": lambda at: ShellToolkit(_workspace(at), sandbox=_sandbox(at)),
    "sub_agents": lambda at: SubAgentToolkit(SubAgentManager(at.store, at.hive_dir), at.store),
    "web": lambda at: WebToolkit(),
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
                    names=", ".join(sorted(TOOLKITS)),
                )
            )
    return names


def equip(hive_dir: Path, store: HiveStore, agent: AgentRecord) -> list[Toolkit]:
    place = Place(hive_dir, store, agent.agent_id, load_settings())
    return [TOOLKITS[name](place) for name in toolkit_names(agent.toolkits)]
