"""A2AToolkit."""

from governance.similarity import rank
from hive.memory.store import HiveStore
from hive.text import one_line
from hive.tools.a2a.store import (
    LOWEST_PRIORITY,
    NORMAL_PRIORITY,
    REPLY_TYPES,
    A2AMessage,
    A2AStore,
    MessageType,
)
from hive.tools.base import ToolError, tool
from hive.tools.stateful import StatefulToolkit, find_peer, not_found, peers, roster, storable, whole_number

__all__ = ["A2AMessage", "A2AStore", "A2AToolkit", "MessageType"]

LISTED_MESSAGES = 50


class A2AToolkit(StatefulToolkit):
    """Typed messages with threads and priority, between the agents registered in `hive_store`."""

    def __init__(self, a2a_store: A2AStore, hive_store: HiveStore, agent_id: str = "") -> None:
        self._messages = a2a_store
        self._store = hive_store
        super().__init__(agent_id)

    @tool()
    async def send_request(
        self, to_agent: str, subject: str, body: str, priority: int = NORMAL_PRIORITY
    ) -> str:
        """Send another agent a request that expects a response.

        Args:
            priority: From 1, the most urgent, to 5.
        """
        urgency = whole_number("priority", priority, LOWEST_PRIORITY)
        return await self._send(MessageType.REQUEST, to_agent, subject, body, urgency)

    @tool()
    async def send_query(self, to_agent: str, question: str) -> str:
        """Ask another agent a question."""
        body = storable("question", question)
        return await self._send(MessageType.QUERY, to_agent, one_line(question, 60), body)

    @tool()
    async def send_review_request(self, to_agent: str, subject: str, body: str) -> str:
        """Ask another agent to review something."""
        return await self._send(MessageType.REVIEW, to_agent, subject, body)

    @tool()
    async def check_inbox(self, unread_only: bool = True) -> str:
        """List your messages, the most urgent first."""
        messages = await self._messages.inbox(self._me, unread_only)
        lines = [f"- {message.heading}" for message in messages[:LISTED_MESSAGES]]
        if len(messages) > LISTED_MESSAGES:
            lines.append(f"({len(messages) - LISTED_MESSAGES} more are not shown.)")
        return "\n".join(lines) or ("No unread messages." if unread_only else "No messages.")

    @tool()
    async def read_message(self, message_id: str) -> str:
        """Read a message in full."""
        message = await self._received(message_id)
        await self._messages.mark_read(message.message_id)
        return message.text

    @tool()
    async def reply(self, message_id: str, body: str) -> str:
        """Reply to a message. The type of the reply is chosen for you."""
        return _sent(await self._messages.reply(await self._received(message_id), storable("body", body)))

    @tool()
    async def accept_request(self, message_id: str, body: str = "") -> str:
        """Accept a request or a delegation."""
        return await self._decide(message_id, MessageType.ACK, storable("body", body or "Accepted."))

    @tool()
    async def reject_request(self, message_id: str, reason: str = "") -> str:
        """Reject a request or a delegation."""
        return await self._decide(message_id, MessageType.REJECT, storable("reason", reason or "Rejected."))

    @tool()
    async def list_agents(self) -> str:
        """List the agents that you can message."""
        return roster(await peers(self._store, self._me))

    @tool()
    async def find_agent(self, capability: str) -> str:
        """Find the agent whose role best fits a kind of task."""
        agents = await peers(self._store, self._me)
        ranking = rank(capability, [f"{agent.name} {agent.role}" for agent in agents])
        if best := [agents[index] for index, score in ranking if score > 0][:1]:
            return f"Best match:\n{roster(best)}"
        return f"No role mentions that.\n{roster(agents)}"

    async def _send(
        self, kind: MessageType, to_agent: str, subject: str, body: str, priority: int = NORMAL_PRIORITY
    ) -> str:
        peer = await find_peer(self._store, self._me, to_agent)
        subject, body = one_line(storable("subject", subject), 200), storable("body", body)
        return _sent(await self._messages.send(kind, self._me, peer.agent_id, subject, body, priority))

    async def _decide(self, message_id: str, decision: MessageType, body: str) -> str:
        message = await self._received(message_id)
        if message.type not in REPLY_TYPES:
            raise ToolError(f"{message.message_id} is of type {message.type.name}, which asks for nothing.")
        return _sent(await self._messages.reply(message, body, decision))

    async def _received(self, message_id: str) -> A2AMessage:
        message = await self._messages.get(message_id)
        if message is None or message.to_agent != self._me:
            raise not_found("message", message_id)
        return message


def _sent(message: A2AMessage) -> str:
    return f"Sent {message.type.name} {message.message_id} to {message.to_agent}."
