"""The places that serve models, by name or by URL, and the key that belongs to each."""

import re
from dataclasses import replace
from urllib.parse import urlsplit

from msgspec import structs

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.endpoint import Endpoint
from hive.settings.hermes import Hermes, HermesEntry
from hive.settings.schema import PROVIDERS, ModelChoice, Settings

GENERIC_KEY = "HIVE_API_KEY"
ALIASES = {"openai-api": "openai", "claude": "anthropic", "ollama": "custom", "vllm": "custom"}


def overlay(*choices: ModelChoice) -> ModelChoice:
    """Each field from the first choice that sets it."""
    pairs = (pair for choice in reversed(choices) for pair in structs.asdict(choice).items())
    return ModelChoice(**{name: value for name, value in pairs if value not in (None, "")})


def clean_url(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if "@" in url.split("//")[-1].partition("/")[0]:
        raise UsageError(tr("A model's URL cannot hold a password. Put the key in HIVE_API_KEY."))
    if not valid or not url.isprintable() or " " in url:
        raise UsageError(
            tr("{url} is not a model's URL. Write one such as http://localhost:11434/v1", url=repr(url[:200]))
        )
    return url


def same_url(one: str | None, other: str | None) -> bool:
    def trimmed(url: str) -> str:
        return url.strip().lower().rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")

    return bool(one and other and trimmed(one) == trimmed(other))


class Providers:
    """The providers in hive.json's `provider_defaults`, and the endpoints in Hermes's config."""

    def __init__(self, settings: Settings, hermes: Hermes) -> None:
        self.hermes = hermes
        self.defaults = {
            name: overlay(settings.provider_defaults.get(name, ModelChoice()), shipped)
            for name, shipped in (settings.provider_defaults | PROVIDERS).items()
        }

    def has_key(self, name: str) -> bool:
        return bool(self.hermes.variable(self.defaults[name].api_key_env or ""))

    def with_keys(self) -> list[str]:
        return [name for name in dict.fromkeys([*PROVIDERS, *self.defaults]) if self.has_key(name)]

    def named(self, name: str) -> Endpoint:
        if name in self.defaults:
            return self._from_defaults(name)
        if entry := self.hermes.endpoints().get(name.removeprefix("custom:")) or self.hermes.service(name):
            return self.from_hermes(entry)
        raise self.unusable(name)

    def at(self, url: str) -> Endpoint:
        """A server by its URL. It is sent a provider's key only if the URL is that provider's."""
        endpoint = Endpoint("custom", "", clean_url(url), key_setting=GENERIC_KEY)
        if known := self._known_at(url):
            endpoint = replace(known, model="", base_url=endpoint.base_url, wire="chat")
        return self.keyed(endpoint, GENERIC_KEY) if self.hermes.variable(GENERIC_KEY) else endpoint

    def owner(self, url: str) -> str | None:
        return next((name for name, known in self.defaults.items() if same_url(url, known.base_url)), None)

    def from_hermes(self, entry: HermesEntry) -> Endpoint:
        if entry.wire is None:
            raise self.unusable(entry.api_mode)
        owner = self.owner(entry.base_url)
        endpoint = Endpoint(
            owner or "custom", entry.model, entry.base_url, entry.wire, context_tokens=entry.context_tokens
        )
        if entry.api_key:
            return replace(
                endpoint, api_key=entry.api_key, key_setting=f"api_key ({self.hermes.config_file})"
            )
        variable = entry.key_env or (owner and self.defaults[owner].api_key_env)
        return self.keyed(endpoint, variable or GENERIC_KEY)

    def keyed(self, endpoint: Endpoint, variable: str) -> Endpoint:
        if not re.fullmatch(r"[A-Za-z_]\w*", variable):
            raise UsageError(
                tr("api_key_env takes the name of a variable, such as MY_KEY, not the key itself.")
            )
        key = self.hermes.variable(variable) or None
        return replace(endpoint, api_key=key, key_setting=self.hermes.origin(variable))

    def unusable(self, name: str) -> UsageError:
        return UsageError(
            tr(
                "HIVE cannot use the provider {name}: it needs a plain API key, or a server's URL. "
                "Put a key for one of {providers} in {env_file} and run `hive setup`, "
                "or pass --base-url and --model.",
                name=repr(name),
                providers=", ".join(self.defaults),
                env_file=self.hermes.env_file,
            )
        )

    def _from_defaults(self, name: str) -> Endpoint:
        known = self.defaults[name]
        url, wire = known.base_url or "", known.wire or "chat"
        # The variable that each provider's SDK honours, unless hive.json has moved the provider itself.
        shipped = name in PROVIDERS and url == PROVIDERS[name].base_url
        moved = self.hermes.variable(f"{name.upper()}_BASE_URL") if shipped else ""
        if moved and not same_url(moved, url):
            url, wire = moved, "chat" if wire == "responses" else wire
        endpoint = Endpoint(
            name if name in PROVIDERS else "custom",
            known.model or "",
            url,
            wire,
            key_setting=GENERIC_KEY,
            context_tokens=known.context_tokens,
            tool_calls=known.tool_calls,
        )
        return self.keyed(endpoint, known.api_key_env or GENERIC_KEY)

    def _known_at(self, url: str) -> Endpoint | None:
        if owner := self.owner(url):
            return self._from_defaults(owner)
        try:
            main = self.hermes.model()
            entries = [main] if ALIASES.get(main.provider, main.provider) in ("", "auto", "custom") else []
            entries += self.hermes.endpoints().values()
        except UsageError:
            return None  # --base-url is the way round a broken config.yaml
        matches = [self.from_hermes(e) for e in entries if e.wire and same_url(url, e.base_url)]
        return max(matches, key=lambda endpoint: bool(endpoint.api_key), default=None)
