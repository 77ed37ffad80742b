"""The wire formats. Each module translates plain JSON and does no input or output."""

from typing import Any, Protocol

from hive.models.backend import Answer
from hive.models.dialects import Dialect
from hive.models.types import Request

Json = dict[str, Any]


class WireFormat(Protocol):
    PATH: str

    def encode(self, request: Request, dialect: Dialect, refused: frozenset[str], stream: bool) -> Json: ...

    def decode(self, body: Json, request: Request, dialect: Dialect) -> Answer: ...

    def text_in(self, event: Json) -> str:
        """What one event of a stream adds to the reply's text."""

    def assemble(self, events: list[Json]) -> Json | None:
        """The body that the events add up to, or None if the stream ended early."""
