"""One agent's turn at one goal."""

import asyncio
from pathlib import Path

from hive.daemon.agents.journal import GoalConversation
from hive.daemon.agents.spending import DailyBudget
from hive.errors import UsageError
from hive.i18n import tr
from hive.memory.agents import AgentRecord, eldest_ancestor
from hive.memory.folders import workspace_of
from hive.memory.goals import Goal
from hive.memory.semantic import SemanticMemory
from hive.memory.store import HiveStore
from hive.models import connect
from hive.models.budget import BudgetMeter
from hive.models.types import Message, Model, OnText, Reply, Request
from hive.runtime import Agent, TaskResult
from hive.settings.load import load_settings
from hive.settings.resolve import resolve_endpoint
from hive.settings.schema import ModelChoice
from hive.text import one_line
from hive.tools.catalog import TOOLKITS
from hive.tools.context import ToolContext
from hive.tools.registry import open_tools
from hive.workspace.sandbox import UNCONFINED, find_sandbox

REMEMBERED_GOALS = 5
# Toolkits whose every change is one transaction in the daemon's databases, and so leaves a receipt.
_RECEIPTED = frozenset(TOOLKITS) - {"clipboard", "file", "git", "links", "mcp", "shell", "web"}


class FixedReplies(Model):
    """What answers in test mode."""

    name = "test-mode"

    def __init__(self, agent: AgentRecord, goal: Goal) -> None:
        self._text = f"[test-mode] {agent.name} received {goal.goal_id}. No model was asked."

    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        return Reply(Message("assistant", self._text), model=self.name)


async def pursue(
    hive_dir: Path, store: HiveStore, record: AgentRecord, goal: Goal, *, test_mode: bool
) -> TaskResult:
    """Run the goal from where its journal ends. The model and the toolkits are made afresh."""
    model = FixedReplies(record, goal) if test_mode else await asyncio.to_thread(_connect, store, record)
    context = await asyncio.to_thread(_tool_context, hive_dir, store, record, model)
    earlier = await store.goals.recent(record.agent_id, REMEMBERED_GOALS, ended=True)
    preface = f"{goal.origin} delegated this to you, and gets your final answer:\n"
    async with open_tools(filter(None, record.toolkits.split(",")), context) as tools:
        databases = [store.database, SemanticMemory(hive_dir, record.agent_id).database]
        receipted = {tool.name for tool in tools if tool.owner in _RECEIPTED}
        conversation = GoalConversation(model, goal.goal_id, databases, receipted)
        agent = Agent(
            record.name,
            conversation,
            _briefing(record, earlier),
            tools=tools,
            agent_id=record.agent_id,
            tool_runner=conversation.run_tool,
        )
        return await agent.run(preface + goal.objective if goal.kind == "delegation" else goal.objective)


def _tool_context(hive_dir: Path, store: HiveStore, record: AgentRecord, model: Model) -> ToolContext:
    settings = load_settings()
    with store.database.reading() as tx:
        workspace = workspace_of(hive_dir, eldest_ancestor(tx, record.agent_id))
    runs_programs = any(name in record.toolkits for name in ("shell", "git", "mcp", ":"))
    sandbox = (find_sandbox(settings.sandbox.backend) if runs_programs else None) or UNCONFINED
    return ToolContext(workspace, hive_dir, record.agent_id, settings, model, sandbox, in_daemon=True)


def _connect(store: HiveStore, record: AgentRecord) -> Model:
    settings = load_settings()  # read each time, so that a new key or cap needs no restart
    endpoint = resolve_endpoint(settings, ModelChoice(model=record.model, base_url=record.base_url))
    is_chosen = record.model or settings.model.model or settings.model.provider
    if endpoint.provider == "embedded" and not is_chosen:
        # The fallback is a large download, and nobody is there to agree to it.
        raise UsageError(tr("No model is chosen. Choose one with `hive setup`."))
    budget = DailyBudget(store.database, settings.daemon.daily_tokens)
    model = connect(endpoint, settings, meter=BudgetMeter(budget))
    model.capabilities()  # may ask the server, which must not block the other agents
    return model


def _briefing(record: AgentRecord, earlier: list[Goal]) -> str:
    parts = [
        f"You are {record.name}, an agent that works unattended. {record.role}".strip(),
        "End each goal with a short answer. Replies from other agents and the results of work that you hand "
        "out reach you as new goals, so end your turn instead of waiting or polling for them.",
    ]
    if record.parent_id:
        parts.append(
            f"You are a sub-agent of {record.parent_id}, which gets your last answer. Task: {record.task}"
        )
    if earlier:
        lines = [f"- {one_line(goal.objective, 300)} -> {one_line(goal.result, 300)}" for goal in earlier]
        parts.append("\n".join(["Your latest goals and how they ended:", *lines]))
    return "\n\n".join(parts)
