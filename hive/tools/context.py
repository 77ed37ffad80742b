"""Where one agent's tools work, in a build or in the daemon."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hive.models.types import Model
from hive.runtime.calls import ToolRunner
from hive.runtime.tools import Toolkit
from hive.settings.schema import Settings
from hive.workspace.sandbox import Policy, Sandbox


@dataclass(frozen=True)
class ToolContext:
    workspace: Path
    state_dir: Path  # agents that share it can message one another; keep it out of the sandbox's reach
    agent_id: str
    settings: Settings
    model: Model  # for delegates and sub-agents
    sandbox: Sandbox
    policy: Policy | None = None  # None: the workspace and the usual toolchains, without the network
    env: Mapping[str, str] | None = None  # None: this process's, without its keys
    may_write: Callable[[str], str | None] | None = None
    toolkits: Mapping[str, Toolkit] = field(default_factory=dict)  # ready ones, in place of the built-in
    tool_runner: ToolRunner | None = None  # for delegates and sub-agents, so it is entered while it runs
    in_daemon: bool = False  # which queues the work that is handed to other agents, where a build awaits it
