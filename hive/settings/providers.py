"""The places that serve models, by name or by URL, and the key that belongs to each."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from msgspec import structs

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.clouds import is_openai
from hive.settings.endpoint import Endpoint
from hive.settings.hermes import Hermes, HermesEntry, provider_name
from hive.settings.schema import PROVIDERS, ModelChoice, Settings

GENERIC_KEY = "HIVE_API_KEY"
LOCAL = ("ollama", "lmstudio")
CLOUDS = ("azure", "bedrock", "vertex")
KEY_OPTIONAL = (*LOCAL, "bedrock", "vertex")  # the two clouds have their own ways to sign in
_SPELLINGS = {
    "anthropic": "claude",
    "azure": "azure-openai",
    "bedrock": "aws aws-bedrock amazon-bedrock",
    "custom": "vllm llamacpp llama.cpp llama-cpp",
    "gemini": "google google-gemini google-ai-studio",
    "huggingface": "hf hugging-face",
    "kimi-coding": "kimi moonshot",
    "kimi-coding-cn": "kimi-cn moonshot-cn",
    "lmstudio": "lm-studio lm_studio",
    "minimax-cn": "minimax-china minimax_cn",
    "ollama": "ollama_chat",
    "ollama-cloud": "ollama_cloud",
    "openai": "openai-api",
    "together": "together_ai togetherai",
    "vertex": "vertex_ai vertex-ai google-vertex",
    "xai": "x-ai x.ai grok",
    "zai": "glm z-ai z.ai zhipu",
}
_ALIASES = {alias: name for name, aliases in _SPELLINGS.items() for alias in aliases.split()}
# The variables that move a provider, beside NAME_BASE_URL.
_ADDRESSES = {
    "azure": "AZURE_OPENAI_ENDPOINT",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "lmstudio": "LM_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
}
_FIRST_PROVIDERS = ("deepseek", "openai", "anthropic", "openrouter")


def canonical(written: str) -> str:
    name = provider_name(written)
    return _ALIASES.get(name, name)


def overlay(*choices: ModelChoice) -> ModelChoice:
    """Each field from the first choice that sets it."""
    pairs = (pair for choice in reversed(choices) for pair in structs.asdict(choice).items())
    return ModelChoice(**{name: value for name, value in pairs if value not in (None, "")})


def clean_url(url: str) -> str:
    address, mark, query = url.strip().partition("?")
    url = address.rstrip("/").removesuffix("/chat/completions") + mark + query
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
        known = self.defaults.get(name)
        service = None if known else self.hermes.service(name)
        return bool(
            self.hermes.variable((known and known.api_key_env) or (service and service.key_env) or "")
        )

    def with_keys(self) -> list[str]:
        """Those that a key alone is enough for."""
        names = dict.fromkeys([*_FIRST_PROVIDERS, *filter(self._is_changed, self.defaults), *PROVIDERS])
        return [
            name
            for name in names
            if self.has_key(name) and (name not in (*LOCAL, *CLOUDS) or self._is_changed(name))
        ]

    def name_of(self, written: str) -> str:
        """Another spelling means HIVE's provider, unless the user has an endpoint by that name."""
        name = provider_name(written)
        return (
            name if name not in _ALIASES or name in self.defaults or self._own_entry(name) else _ALIASES[name]
        )

    def knows(self, name: str) -> bool:
        """Whether `name/` in front of a model can only mean a provider."""
        return name in self.defaults or name in ("custom", "ollama-cloud") or bool(self._own_entry(name))

    def named(self, name: str) -> Endpoint:
        # A user's endpoint keeps its name, although HIVE has a preset that is called the same.
        is_preset = name in PROVIDERS and name not in _FIRST_PROVIDERS and not self._is_changed(name)
        if is_preset and (own := self._own_entry(name)):
            return self.from_hermes(own)
        if name in self.defaults:
            return self._from_defaults(name)
        if entry := self.hermes.endpoints().get(name.removeprefix("custom:")) or self.hermes.service(name):
            return self.from_hermes(entry)
        raise self.unusable(name)

    def at(self, url: str) -> Endpoint:
        """A server by its URL. It is sent a provider's key only if the URL is that provider's."""
        endpoint = Endpoint("custom", "", clean_url(url), key_setting=GENERIC_KEY)
        if known := self._known_at(endpoint.base_url):
            wire = known.wire if known.provider in ("openai", "anthropic", "xai") else "chat"
            endpoint = replace(known, model="", base_url=endpoint.base_url, wire=wire)
        return self.keyed(endpoint, GENERIC_KEY) if self.hermes.variable(GENERIC_KEY) else endpoint

    def owner(self, url: str) -> str | None:
        for name, known in self.defaults.items():
            # Any program may listen on a local preset's port.
            if same_url(url, known.base_url) and (name not in LOCAL or self._is_changed(name)):
                return name
        with suppress(ValueError):
            if url.startswith("https://") and is_openai(url) and not urlsplit(url).port:
                return "openai"
            if url and urlsplit(url)[:2] == urlsplit(self._moved("azure"))[:2]:
                return "azure"
        return None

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
        if owner and not self.has_key(owner) and self.hermes.variable(GENERIC_KEY):
            owner = None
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

    def _is_changed(self, name: str) -> bool:
        """Whether hive.json gives the provider an address of its own."""
        return name not in PROVIDERS or self.defaults[name].base_url != PROVIDERS[name].base_url

    def _own_entry(self, name: str) -> HermesEntry | None:
        with suppress(UsageError):
            return self.hermes.endpoints().get(name)
        return None

    def _moved(self, name: str) -> str:
        """From the variable that the provider's SDK honours, unless hive.json has moved the provider itself."""
        if self._is_changed(name):
            return ""
        if name == "ollama":  # in Hermes, OLLAMA_BASE_URL moves Ollama's cloud
            return _ollama_url(host) if (host := self.hermes.variable("OLLAMA_HOST")) else ""
        return self.hermes.variable(f"{name.upper()}_BASE_URL") or self.hermes.variable(
            _ADDRESSES.get(name, "")
        )

    def _from_defaults(self, name: str) -> Endpoint:
        known = self.defaults[name]
        url, wire = known.base_url or "", known.wire or "chat"
        if (moved := self._moved(name)) and not same_url(moved, url):
            url = clean_url(moved)
            wire = "chat" if name == "openai" and not is_openai(url) else wire
        endpoint = Endpoint(
            name if name in PROVIDERS else "custom", known.model or "", url, wire, key_setting=GENERIC_KEY
        )
        variable = known.api_key_env or GENERIC_KEY
        if name == "gemini" and not self.has_key(name) and self.hermes.variable("GOOGLE_API_KEY"):
            variable = "GOOGLE_API_KEY"
        return self.keyed(endpoint, variable)

    def _known_at(self, url: str) -> Endpoint | None:
        matches = [self._from_defaults(owner)] if (owner := self.owner(url)) else []
        with suppress(UsageError):  # --base-url is the way round a broken config.yaml
            main = self.hermes.model()
            entries = [main] if canonical(main.provider) in ("", "auto", "custom", "ollama") else []
            entries += self.hermes.endpoints().values()
            matches += [self.from_hermes(e) for e in entries if e.wire and same_url(url, e.base_url)]
        return max(matches, key=lambda endpoint: bool(endpoint.api_key), default=None)


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST may lack the scheme and the port, and may be the address that Ollama listens on."""
    host = host.rstrip("/").removesuffix("/v1").replace("0.0.0.0", "127.0.0.1")
    if "://" not in host:
        host = f"http://{'127.0.0.1' * host.startswith(':')}{host}"
        host += "" if re.search(r":\d+$", host) else ":11434"
    return f"{host}/v1"
