"""A model, fully resolved: where it is and how to speak to it."""

from dataclasses import dataclass, field, replace

from hive.settings.schema import Effort, Wire


@dataclass(frozen=True)
class Endpoint:
    provider: str  # a name in PROVIDERS, custom or embedded
    model: str
    base_url: str = ""
    wire: Wire = "chat"
    api_key: str | None = field(default=None, repr=False)
    key_setting: str = ""  # where the key comes from, or should: for messages
    source: str = ""  # which source chose this model: for messages
    context_tokens: int | None = None
    tool_calls: bool | None = None
    images: bool | None = None
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    proxy: str = field(default="", repr=False)
    region: str = ""
    project: str = ""
    # How the user wants it asked. Roles may differ in these and still share one server.
    temperature: float | None = None
    max_tokens: int | None = None
    reasoning_effort: Effort | None = None

    @property
    def server(self) -> "Endpoint":
        """Equal for all who ask the same model in the same place."""
        return replace(self, source="", temperature=None, max_tokens=None, reasoning_effort=None)
