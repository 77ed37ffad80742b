"""The wire formats. Each module translates plain JSON and does no input or output."""

from typing import Any, Protocol

from hive.models.backend import Answer, Piece, Try
from hive.models.dialects import Dialect
from hive.models.types import Request

Json = dict[str, Any]


class WireFormat(Protocol):
    PATH: str

    def encode(self, attempt: Try, model: str, dialect: Dialect) -> Json: ...

    def effort_fields(self, effort: str, dialect: Dialect) -> Json: ...

    def decode(self, body: Json, request: Request, dialect: Dialect) -> Answer: ...

    def piece_in(self, event: Json) -> Piece | None:
        """What one event of a stream adds to the reply. A keep-alive adds nothing."""

    def assemble(self, events: list[Json]) -> Json | None:
        """The body that the events add up to, or None if the stream ended early."""
