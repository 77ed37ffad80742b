"""A model, fully resolved: where it is and how to speak to it."""

from dataclasses import dataclass, field

from hive.settings.schema import Wire


@dataclass(frozen=True)
class Endpoint:
    provider: str  # deepseek, openai, anthropic, openrouter, custom or embedded
    model: str
    base_url: str = ""
    wire: Wire = "chat"
    api_key: str | None = field(default=None, repr=False)
    key_setting: str = ""  # where the key comes from, or should: for messages
    source: str = ""  # which source chose this model: for messages
    context_tokens: int | None = None
    tool_calls: bool | None = None
