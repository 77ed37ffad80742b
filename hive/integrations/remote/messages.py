"""What a server sends: tasks, and the messages of a thread."""

import hashlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from hive.errors import UsageError
from hive.i18n import tr
from hive.integrations.remote.errors import MissingRequest, RemoteError

if TYPE_CHECKING:
    from hive.integrations.remote.rest import AgentAPI

T = TypeVar("T")
Id = Annotated[str, Meta(min_length=1, max_length=200)]


class Task(Struct, frozen=True):
    """An offer. Its other fields, such as options for the backend, are not read."""

    task_id: Id
    thread_id: Id
    task_type: str = "thread_reply"
    backend: str = ""
    agent_handle: str = ""
    agent_id: str = ""
    project_id: str = ""
    space_id: str = ""
    trigger_message_id: str = ""
    superseded_trigger_ids: tuple[str, ...] = ()
    system_instruction: str = ""
    artifact_context: dict[str, Any] = {}

    @property
    def agent(self) -> str:
        """Whose cap it counts against. An older server gives no id."""
        return self.agent_id or f"{self.project_id or self.space_id}@{self.agent_handle}"

    @property
    def is_review(self) -> bool:
        return self.task_type == "artifact_review"


class Claim(Struct):
    task: Task
    attempt: int | None = None  # an older server does not count them
    has_receipts: bool = False  # whether the server drops a reply that it has had
    capability_expires: float | None = None
    replies: int = 0
    is_ending: bool = False  # its end has been sent, and may have arrived
    is_finished: bool = False

    @property
    def fence(self) -> dict[str, int]:
        """Sent with each write, so that the server can refuse one from an attempt that it has replaced."""
        return {} if self.attempt is None else {"attempt": self.attempt}


class Attachment(Struct, frozen=True):
    id: str = ""
    filename: str = ""
    content_type: str = ""
    url: str = ""
    size_bytes: int = 0


class _Row(Struct):
    id: str
    text: str = ""
    thread_id: str = ""
    space_id: str = ""
    author_handle: str = ""
    author_type: str = ""
    mentions: list[str] = []
    attachments: list[dict[str, Any]] = []
    created_at: str = ""


@dataclass
class Message:
    id: str
    text: str
    thread_id: str
    space_id: str = ""
    author_handle: str = ""
    author_type: str = ""
    mentions: list[str] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    created_at: str = ""
    api: "AgentAPI | None" = field(default=None, repr=False, compare=False)
    claim: Claim | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_dict(cls, data: object, api: "AgentAPI | None" = None) -> "Message":
        row = parsed(data, _Row)
        files = [
            parsed({"content_type": each.get("mime_type"), **each}, Attachment) for each in row.attachments
        ]
        fields: dict[str, Any] = {**msgspec.structs.asdict(row), "attachments": files}
        return cls(**fields, api=api)

    async def reply(self, text: str, mentions: list[str] | None = None) -> "Message | None":
        """None for a review, which this ends, and for a reply that the server has filtered out."""
        if self.claim and self.claim.task.is_review:
            await self._bound.complete_review(self.claim, text, mentions)
            return None
        handle = self.claim.task.agent_handle if self.claim else ""
        return await self._bound.post_message(self.thread_id, text, handle, mentions, claim=self.claim)

    async def get_thread_history(self, limit: int = 50) -> "list[Message]":
        return await self._bound.get_messages(self.thread_id, limit)

    async def get_thread_context(self, size: int = 50) -> "list[Message]":
        """The newest `size` messages, and any older one that the task must answer."""
        thread = await self._bound.get_messages(self.thread_id, None)
        required = requests_in(thread, self.claim.task) if self.claim else []
        return [each for at, each in enumerate(thread) if at >= len(thread) - size or each in required]

    @property
    def _bound(self) -> "AgentAPI":
        if not self.api:
            raise UsageError(tr("This message came from no server. Use one that a handler was given."))
        return self.api


def requests_in(thread: list[Message], task: Task) -> list[Message]:
    """The messages that the task must answer. Its own is the last."""
    known = {each.id: each for each in thread}
    own = task.trigger_message_id or (thread[-1].id if thread and not task.is_review else "")
    wanted = [*task.superseded_trigger_ids, *([] if task.is_review else [own])]
    if any(each not in known for each in wanted):
        raise MissingRequest(tr("A message that this task was to answer is gone. Send the request again."))
    return [known[each] for each in wanted]


def parsed(data: object, kind: type[T]) -> T:
    """A null counts as left out."""
    if isinstance(data, dict):
        data = {name: value for name, value in data.items() if value is not None}
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        problem = tr("The server sent what HIVE cannot read: {why}. Check its address.", why=error)
        raise RemoteError(problem, 200) from None


def digest(*parts: object) -> str:
    """A name that is safe in a path, whatever the server put into it."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
