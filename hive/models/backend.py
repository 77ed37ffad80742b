"""What the retry loop asks of a server or of the embedded model: one try."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from hive.models.types import Capabilities, Message, Request, Stop
from hive.settings.schema import Wire


@dataclass(frozen=True)
class Counts:
    """Tokens as the server reported them. Zero means unreported."""

    input: int = 0  # cache reads and writes included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    usd: float | None = None  # where the provider says what it charged


class Piece(NamedTuple):
    """What one event of a stream adds. A thought that the provider hides has no text."""

    kind: Literal["thought", "text", "call"]
    text: str = ""


OnPiece = Callable[[Piece], None]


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
    wire: Wire
    effort: str | None
    silence: float  # the seconds for which a reply's text may pause


class Backend(Protocol):
    async def send(self, attempt: Try, on_piece: OnPiece) -> Answer:
        """Ask once, or raise `Fault`."""

    def discover(self) -> Capabilities | None:
        """What the model can do, if that can be found out."""
