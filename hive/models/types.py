"""The neutral values that every wire format is translated to and from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, Protocol

from msgspec import Struct, field

Stop = Literal["end", "tool_calls", "length", "refusal"]
OnText = Callable[[str], None]


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote them, which may not be JSON


class Image(Struct, frozen=True):
    media_type: str
    data: str  # in base64

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    is_error: bool = False
    # Reasoning that a provider wants back unchanged, keyed by wire format.
    native: dict[str, Any] = field(default_factory=dict)
    images: tuple[Image, ...] = ()  # only in the user's


class ToolSchema(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class Usage(Struct, frozen=True):
    input_tokens: int = 0  # cached tokens included
    output_tokens: int = 0
    cached_tokens: int = 0
    usd: float = 0.0
    unpriced_tokens: int = 0  # tokens that `usd` does not cover

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    messages: tuple[Message, ...]
    tools: tuple[ToolSchema, ...] = ()
    schema: dict[str, Any] | None = None  # constrains the reply where the server can
    max_tokens: int = 4096
    temperature: float | None = None
    headers: dict[str, str] = field(default_factory=dict)


class Reply(Struct, frozen=True):
    message: Message
    usage: Usage = field(default_factory=Usage)
    stop: Stop = "end"
    model: str = ""


class Capabilities(Struct, frozen=True):
    context_tokens: int = 128_000
    tool_calls: bool = True
    small: bool = False  # a few billion parameters at most: short prompts and short replies suit it
    images: bool | None = None  # what a server says of itself; `Connection.takes_images` has the answer


class Meter(Protocol):
    """Stands before every try that may be billed, retries included."""

    async def admit(self, request: Request) -> Request:
        """Reserve room for the request, lowering `max_tokens` if need be, or raise `Stopped`."""

    def settle(self, request: Request, usage: Usage, *, wasted: bool) -> None:
        """Release what `admit` reserved. A wasted try is one that yielded no reply."""


class Model(ABC):
    name: str = ""

    @abstractmethod
    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Answer one request. With `on_text`, the reply's text is also streamed to it."""

    def capabilities(self) -> Capabilities:
        return Capabilities()

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """Dollars for so many uncached tokens, or None if the model has no known price."""
        return None
