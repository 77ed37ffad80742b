"""What a model's name says about who serves it."""

import re

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.providers import Providers, canonical
from hive.settings.schema import PROVIDERS

# Names that only their maker serves. Open-weight ones, such as gpt-oss and deepseek-r1:8b, are left out.
_MAKERS = {
    "anthropic": re.compile(r"claude-[\w.-]+"),
    "openai": re.compile(r"(gpt-\d|o\d)[\w.-]*"),
    "deepseek": re.compile(r"deepseek-(chat|reasoner|flash|v\d[\w.-]*)"),
    "gemini": re.compile(r"gemini-[\w.-]+"),
    "xai": re.compile(r"grok-[\w.-]+"),
    "mistral": re.compile(r"(mi|magi|code|dev|mini)stral-[a-z0-9-]*(latest|\d{4})"),
}
_OPEN_WEIGHTS = re.compile(r"qwen|qwq|llama|codellama|phi-?\d|smollm|gpt-oss|glm-|kimi-")
# On OpenRouter and Hugging Face these name a model's maker, so they need not mean its provider.
_MAKER_PREFIXES = ("anthropic", "deepseek", "google", "openai", "x-ai")
_OWN_NAMESPACES = re.compile(r"nvidia/[^/]*$|groq/compound")
_OPEN_CATALOGUES = ("groq", "together")


def implied_provider(model: str, current: str, providers: Providers, *, is_gateway: bool) -> str | None:
    """The provider that the name points to, or None if it stays with `current`."""
    written, slash, rest = model.strip().lower().partition("/")
    prefix = providers.name_of(written)
    if prefix == "embedded" or names_provider(model, providers):
        return prefix
    if slash and current == "openrouter":
        return None
    maker = next((name for name, ids in _MAKERS.items() if ids.fullmatch(rest or written)), None)
    if not slash:
        return None if is_gateway else maker
    if maker == prefix and providers.has_key(prefix):
        return prefix
    if is_gateway or (current in _OPEN_CATALOGUES and not maker):
        return None
    if providers.has_key(prefix) and written not in ("google", "x-ai") and "gpt-oss" not in rest:
        return prefix
    if current == "embedded":
        return prefix if maker == prefix else None  # or it is a repository on Hugging Face
    return "openrouter" if providers.has_key("openrouter") else prefix if maker == prefix else None


def names_provider(model: str, providers: Providers) -> bool:
    written, slash, _ = model.strip().lower().partition("/")
    return bool(slash) and written not in _MAKER_PREFIXES and providers.knows(providers.name_of(written))


def refuse_foreign(model: str, provider: str, base_url: str) -> None:
    """A maker's own API would read the whole prompt before it said that it has no such model."""
    if provider not in _MAKERS or base_url != PROVIDERS[provider].base_url:
        return
    if re.search("[/:]", re.sub("^(ft:.*|models/)", "", model)) or _OPEN_WEIGHTS.match(model.lower()):
        raise UsageError(
            tr(
                "{model} is no model of {provider}, so nothing was sent there. "
                "Say who serves it, as in ollama/{name}, or pass --base-url.",
                model=model,
                provider=provider,
                name=model.rpartition("/")[2],
            )
        )


def model_id(model: str, *providers: str) -> str:
    """The name as its provider knows it. `providers` are the names under which that provider was chosen."""
    model = model.strip()
    written, slash, rest = model.partition("/")
    prefix = canonical(written)
    if prefix == "embedded" and prefix in providers:
        return rest
    is_part_of_the_name = _OWN_NAMESPACES.match(model) or (prefix == "openrouter" and "/" not in rest)
    if slash and prefix in providers and not is_part_of_the_name:
        model = rest
    return model.replace(".", "-") if "anthropic" in providers else model
