"""What the toolkits that keep something for each agent have in common."""

from hive.errors import UsageError
from hive.i18n import tr
from hive.memory.agents import AgentRecord
from hive.memory.store import HiveStore
from hive.text import one_line
from hive.tools.base import ToolError, Toolkit

MAX_TEXT_CHARS = 100_000


class StatefulToolkit(Toolkit):
    def __init__(self, agent_id: str = "") -> None:
        if agent_id:
            self.bind(agent_id)

    @property
    def _me(self) -> str:
        if not self.is_bound:
            raise UsageError(
                tr(
                    "This {toolkit} belongs to no agent yet. Pass it to an Agent, or call bind().",
                    toolkit=type(self).__name__,
                )
            )
        return self.agent_id


def storable(name: str, text: str, *, required: bool = True) -> str:
    """An argument that is fit to be stored, or a ToolError that says why not."""
    if len(text) > MAX_TEXT_CHARS:
        raise ToolError(f"{name} has {len(text)} characters, and the limit is {MAX_TEXT_CHARS}.")
    if required and not text.strip():
        raise ToolError(f"{name} is empty.")
    return text


def choice(name: str, value: str, allowed: tuple[str, ...]) -> str:
    chosen = value.strip().lower()
    if chosen not in allowed:
        raise ToolError(f"{name} must be one of {', '.join(allowed)}, not {one_line(value, 40)!r}.")
    return chosen


def whole_number(name: str, value: int | str, most: int) -> int:
    digits = str(value).strip()
    if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= most):
        raise ToolError(f"{name} must be a whole number from 1 to {most}.")
    return int(digits)


def not_found(kind: str, identifier: str) -> ToolError:
    return ToolError(f"You have no {kind} {one_line(identifier, 60)!r}.")


async def peers(store: HiveStore, agent_id: str) -> list[AgentRecord]:
    return [agent for agent in await store.agents.living() if agent.agent_id != agent_id]


async def find_peer(store: HiveStore, agent_id: str, name: str) -> AgentRecord:
    peer = await store.agents.find(name)
    if peer is None or peer.agent_id == agent_id:
        others = ", ".join(agent.agent_id for agent in await peers(store, agent_id))
        raise ToolError(f"No other agent is called {one_line(name, 60)!r}. Agents: {others or 'none'}.")
    return peer


def roster(agents: list[AgentRecord]) -> str:
    lines = [f"- {agent.agent_id}: {one_line(agent.role, 200)}" for agent in agents]
    return "\n".join(lines) or "There are no other agents."
