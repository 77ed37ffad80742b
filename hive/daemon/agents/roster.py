"""What the user can do to the daemon's agents. It all works whether or not the daemon is running."""

import asyncio

from msgspec import Struct

from hive.daemon.agents.spending import spent_today
from hive.errors import UsageError
from hive.i18n import tr
from hive.memory.agents import AgentRecord, eldest_ancestor, end_agent
from hive.memory.folders import workspace_of
from hive.memory.goals import Goal
from hive.memory.schedules import Schedule
from hive.memory.store import HiveStore
from hive.settings.load import load_settings
from hive.settings.paths import hive_home
from hive.text import one_line
from hive.tools.stateful import MAX_TEXT_CHARS
from hive.tools.sub_agents.manager import conclude


class Entry(Struct):
    agent: AgentRecord
    goals: list[Goal]
    schedules: list[Schedule]
    workspace: str | None


class Overview(Struct):
    agents: list[Entry]
    tokens_today: int
    daily_tokens: int


def add(name: str, role: str, toolkits: str, model: str | None, base_url: str | None) -> AgentRecord:
    from hive.settings.resolve import resolve_endpoint
    from hive.settings.schema import ModelChoice
    from hive.tools.catalog import choose

    _check_length(role)
    entries = toolkits.replace(",", " ").split()
    names = list(dict.fromkeys(each if ":" in each else each.lower().replace("-", "_") for each in entries))
    choose(names, load_settings())
    if model or base_url:
        resolve_endpoint(load_settings(), ModelChoice(model=model, base_url=base_url))
    return asyncio.run(HiveStore().agents.add(name, role, toolkits=names, model=model, base_url=base_url))


def tell(name: str, objective: str, every_n_cycles: int | None) -> str:
    """Queue a goal, or schedule it. Returns the id of the goal or the schedule."""
    if not objective.strip():
        raise UsageError(tr("The goal is empty. Say what the agent should do."))
    _check_length(objective)
    agent_id, store = _living(name).agent_id, HiveStore()
    if every_n_cycles:
        return asyncio.run(store.schedules.add(agent_id, objective, every_n_cycles)).schedule_id
    return asyncio.run(store.goals.add(agent_id, objective)).goal_id


def cancel(name: str, item: str) -> None:
    agent_id, store = _living(name).agent_id, HiveStore()
    if not (
        asyncio.run(store.goals.cancel(agent_id, item)) or asyncio.run(store.schedules.cancel(agent_id, item))
    ):
        raise UsageError(
            tr(
                "{name} has no pending goal or schedule '{id}'. See: hive agents show {name}",
                name=agent_id,
                id=one_line(item, 40),
            )
        )


def remove(name: str) -> AgentRecord:
    agent = _living(name)
    with HiveStore().database.writing() as tx:
        if agent.parent_id:
            conclude(tx, agent, "removed", "The user removed it.")
        else:
            end_agent(tx, agent.agent_id, "removed")
    return agent


def overview() -> Overview:
    """The living agents, each with its pending goals."""
    store, cap = HiveStore(), load_settings().daemon.daily_tokens
    entries = [
        _entry(agent, asyncio.run(store.goals.pending(agent.agent_id)))
        for agent in asyncio.run(store.agents.living())
    ]
    return Overview(entries, spent_today(store.database), cap)


def describe(name: str) -> Entry:
    """An agent, living or not, with its latest goals."""
    store = HiveStore()
    agent = asyncio.run(store.agents.get(name)) or _living(name)
    return _entry(agent, asyncio.run(store.goals.recent(agent.agent_id)))


def _entry(agent: AgentRecord, goals: list[Goal]) -> Entry:
    store = HiveStore()
    with store.database.reading() as tx:
        workspace = workspace_of(hive_home(), eldest_ancestor(tx, agent.agent_id))
    schedules = asyncio.run(store.schedules.active(agent.agent_id))
    return Entry(agent, goals, schedules, str(workspace) if workspace.exists() else None)


def _living(name: str) -> AgentRecord:
    agent = asyncio.run(HiveStore().agents.find(name))
    if agent is None:
        raise UsageError(
            tr("There is no agent called '{name}'. See: hive agents list", name=one_line(name, 50))
        )
    return agent


def _check_length(text: str) -> None:
    if len(text) > MAX_TEXT_CHARS:
        raise UsageError(
            tr("That text is too long. The limit is {limit:,} characters.", limit=MAX_TEXT_CHARS)
        )
