"""Typed, threaded messages between agents."""

from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from hive.memory.database import Table, Transaction, now, reads, writes
from hive.memory.schema import database_in

NORMAL_PRIORITY = 4  # 1 is the most urgent
LOWEST_PRIORITY = 5


class MessageType(StrEnum):
    REQUEST = "request"
    RESPONSE = "response"
    QUERY = "query"
    ANSWER = "answer"
    REVIEW = "review"
    FEEDBACK = "feedback"
    DELEGATE = "delegate"
    ACK = "ack"
    REJECT = "reject"


REPLY_TYPES = {
    MessageType.REQUEST: MessageType.RESPONSE,
    MessageType.QUERY: MessageType.ANSWER,
    MessageType.REVIEW: MessageType.FEEDBACK,
    MessageType.DELEGATE: MessageType.ACK,
}


class A2AMessage(Struct, frozen=True):
    message_id: str
    type: MessageType
    from_agent: str
    to_agent: str
    subject: str
    body: str
    priority: int
    thread_id: str  # the id of the thread's first message
    reply_to: str
    read: bool
    created_at: str

    @property
    def heading(self) -> str:
        return (
            f"{self.message_id} [{self.type.name}] from {self.from_agent}, priority {self.priority}, "
            f"thread {self.thread_id}: {self.subject}"
        )

    @property
    def text(self) -> str:
        return f"{self.heading}\n\n{self.body}"


def get_message(tx: Transaction, message_id: str) -> A2AMessage | None:
    return tx.row(A2AMessage, "SELECT * FROM messages WHERE message_id = ?", message_id)


def mark_read(tx: Transaction, message_id: str) -> None:
    tx.run("UPDATE messages SET read = 1 WHERE message_id = ?", message_id)


def post_reply(
    tx: Transaction, original: A2AMessage, body: str, kind: MessageType | None = None
) -> A2AMessage:
    """A reply to a reply is an ACK, which wakes nobody: two polite agents cannot thank each other forever."""
    mark_read(tx, original.message_id)
    reply = A2AMessage(
        message_id=tx.new_id("msg"),
        type=kind or REPLY_TYPES.get(original.type, MessageType.ACK),
        from_agent=original.to_agent,
        to_agent=original.from_agent,
        subject=f"Re: {original.subject.removeprefix('Re: ')}",
        body=body,
        priority=original.priority,
        thread_id=original.thread_id,
        reply_to=original.message_id,
        read=False,
        created_at=now(),
    )
    tx.insert("messages", reply)
    return reply


class A2AStore(Table):
    def __init__(self, hive_dir: Path | str | None = None) -> None:
        super().__init__(database_in(hive_dir))

    @writes
    def send(
        self,
        tx: Transaction,
        kind: MessageType,
        from_agent: str,
        to_agent: str,
        subject: str,
        body: str,
        priority: int = NORMAL_PRIORITY,
    ) -> A2AMessage:
        """Start a thread."""
        new_id = tx.new_id("msg")
        message = A2AMessage(
            new_id, kind, from_agent, to_agent, subject, body, priority, new_id, "", False, now()
        )
        tx.insert("messages", message)
        return message

    @writes
    def reply(
        self, tx: Transaction, original: A2AMessage, body: str, kind: MessageType | None = None
    ) -> A2AMessage:
        return post_reply(tx, original, body, kind)

    @reads
    def get(self, tx: Transaction, message_id: str) -> A2AMessage | None:
        return get_message(tx, message_id)

    @writes
    def mark_read(self, tx: Transaction, message_id: str) -> None:
        mark_read(tx, message_id)

    @reads
    def inbox(self, tx: Transaction, agent_id: str, unread_only: bool = True) -> list[A2AMessage]:
        """Unread messages first; then by urgency and by age."""
        sql = "SELECT * FROM messages WHERE to_agent = ? AND NOT (? AND read) ORDER BY read, priority, rowid"
        return tx.rows(A2AMessage, sql, agent_id, unread_only)

    @reads
    def thread(self, tx: Transaction, thread_id: str) -> list[A2AMessage]:
        return tx.rows(A2AMessage, "SELECT * FROM messages WHERE thread_id = ? ORDER BY rowid", thread_id)
