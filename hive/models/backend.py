"""What the retry loop asks of a server or of the embedded model: one try."""

from dataclasses import dataclass
from typing import Protocol

from hive.models.types import Capabilities, Message, OnText, Request, Stop


@dataclass(frozen=True)
class Counts:
    """Tokens as the server reported them. Zero means unreported."""

    input: int = 0  # cache reads and writes included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Answer:
    message: Message
    stop: Stop | None  # None when the provider gave up: the tokens count, but the message must not be used
    counts: Counts
    reasoned: bool = False
    model: str = ""


@dataclass(frozen=True)
class Try:
    request: Request
    refused: frozenset[str]  # features that this server turned down before
    seconds: float  # left until the deadline
    last: bool


class Backend(Protocol):
    async def send(self, attempt: Try, on_text: OnText | None) -> Answer:
        """Ask once, or raise `Fault`."""

    def discover(self) -> Capabilities | None:
        """What the model can do, if that can be found out."""
