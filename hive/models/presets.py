"""Models for Python programs: named in code, with no hive.json."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Self

from msgspec import convert

from hive.models.connection import Connection
from hive.models.dialects import dialect_of
from hive.models.types import Message, Meter, Reply, Request, ToolSchema
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings, Wire


class Preset(Connection):
    provider: ClassVar[str] = "custom"
    wire: ClassVar[Wire] = "chat"
    _adds_room_to_reason = False  # a program's max_tokens is its own choice

    def __init__(
        self,
        model: str,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        context_tokens: int | None = None,
        tool_calls: bool | None = None,
        settings: Settings | None = None,
        meter: Meter | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        key_setting = "api_key"
        if self.provider != "custom":
            base_url = base_url or os.environ.get(f"{self.provider.upper()}_BASE_URL")
            if not api_key:
                key_setting = f"{self.provider.upper()}_API_KEY"
                api_key = os.environ.get(key_setting)
        endpoint = Endpoint(
            provider=self.provider,
            model=model,
            base_url=base_url or "",
            wire=self.wire,
            api_key=api_key,
            key_setting=key_setting,
            source=type(self).__name__,
            context_tokens=context_tokens,
            tool_calls=tool_calls,
        )
        super().__init__(endpoint, settings or Settings(), meter=meter, notify=notify)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def available(self) -> bool:
        """Whether it has the key that it needs. The server is not asked."""
        return bool(self.endpoint.api_key) or not dialect_of(self.endpoint).hosted

    async def generate_with_metadata(
        self,
        messages: Iterable[Message | Mapping[str, Any]],
        tools: Iterable[ToolSchema | Mapping[str, Any]] | None = None,
        temperature: float | None = None,
        max_tokens: int = 4096,
    ) -> Reply:
        """`generate`, for messages and tools that may be plain dictionaries."""
        request = Request(
            messages=convert(list(messages), tuple[Message, ...]),
            tools=convert(list(tools or ()), tuple[ToolSchema, ...]),
            temperature=temperature,
            max_tokens=max_tokens,
        )
        return await self.generate(request)


class Tiered(Preset):
    tiers: ClassVar[tuple[str, str, str]]

    @classmethod
    def lite(cls, **kwargs: Any) -> Self:
        return cls(cls.tiers[0], **kwargs)

    @classmethod
    def standard(cls, **kwargs: Any) -> Self:
        return cls(cls.tiers[1], **kwargs)

    @classmethod
    def pro(cls, **kwargs: Any) -> Self:
        return cls(cls.tiers[2], **kwargs)
