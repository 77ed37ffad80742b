"""Decides which model answers: the first source that names one wins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.endpoint import Endpoint
from hive.settings.hermes import Hermes, HermesEntry, provider_name
from hive.settings.paths import hermes_home
from hive.settings.providers import ALIASES, GENERIC_KEY, Providers, clean_url, overlay, same_url
from hive.settings.schema import PROVIDERS, ModelChoice, Settings

# Names that only their maker serves. Open-weight ones, such as gpt-oss and deepseek-r1:8b, are left out.
_MAKERS = {
    "anthropic": re.compile(r"claude-[\w.-]+"),
    "openai": re.compile(r"(gpt-\d|o\d)[\w.-]*"),
    "deepseek": re.compile(r"deepseek-(chat|reasoner|flash|v\d[\w.-]*)"),
}


@dataclass(frozen=True)
class _Source:
    label: str
    choice: ModelChoice
    hermes: HermesEntry | None = None

    @property
    def provider(self) -> str:
        name = provider_name(self.choice.provider or "")
        return "" if name == "auto" else ALIASES.get(name, name)

    @property
    def names_place(self) -> bool:
        return bool(self.provider or self.choice.base_url)


def resolve_endpoint(settings: Settings, *choices: ModelChoice) -> Endpoint:
    """The model that `choices` (strongest first), hive.json, Hermes or a provider's key lead to.

    The strongest source that names a provider or a URL decides where requests go. Weaker sources
    that speak of another place add nothing, so a key or a model's name never strays to another server.
    """
    providers = Providers(settings, Hermes(hermes_home()))
    own = [_Source(tr("a flag or a profile"), choice) for choice in choices]
    own.append(_Source("hive.json", settings.model))
    said: list[_Source] = []
    for place in _sources(own, providers):
        said.append(place)
        if place.names_place:
            break
    naming = next((source for source in said if source.choice.model), place)
    if naming is not place and (implied := _implied(naming.choice.model or "", place, providers)):
        place = _Source(naming.label, ModelChoice(provider=implied))
        said = [*said[: said.index(naming) + 1], place]
    said += [source for source in own if source not in said and _agrees(source, place)]

    wanted = overlay(*(source.choice for source in said))
    endpoint = _locate(place, settings, providers)
    if wanted.api_key_env:
        endpoint = providers.keyed(endpoint, wanted.api_key_env)
    endpoint = replace(
        endpoint,
        model=_model_id(wanted.model or "", endpoint.provider) or endpoint.model,
        wire=wanted.wire or endpoint.wire,
        source=naming.label,
        context_tokens=wanted.context_tokens or endpoint.context_tokens,
        tool_calls=endpoint.tool_calls if wanted.tool_calls is None else wanted.tool_calls,
    )
    return endpoint if endpoint.provider == "embedded" else _checked(endpoint)


def _sources(own: list[_Source], providers: Providers) -> Iterator[_Source]:
    """Lazy, so that Hermes's files matter only when nothing stronger has decided."""
    yield from own
    entry = providers.hermes.model()
    choice = ModelChoice(provider=entry.provider, model=entry.model, base_url=entry.base_url)
    hermes = _Source(str(providers.hermes.config_file), choice, entry)
    keys = providers.with_keys()
    if not hermes.provider and "/" in entry.model and providers.owner(entry.base_url) in (None, "openrouter"):
        # Hermes's starting config: OpenRouter's names, served by whichever provider has a key.
        if not entry.base_url and "openrouter" in keys:
            hermes = replace(hermes, choice=ModelChoice(provider="openrouter", model=entry.model))
        elif providers.owner(entry.base_url) and "openrouter" not in keys and not entry.api_key:
            hermes = replace(hermes, choice=ModelChoice())
    yield hermes
    if keys:
        yield _Source(providers.defaults[keys[0]].api_key_env or "", ModelChoice(provider=keys[0]))
    yield _Source(tr("the default, as no provider has a key"), ModelChoice(provider="embedded"))


def _agrees(source: _Source, place: _Source) -> bool:
    if not source.names_place:
        return not source.choice.model
    if source.choice.base_url or place.choice.base_url:
        return same_url(source.choice.base_url, place.choice.base_url)
    return source.provider == place.provider


def _implied(model: str, place: _Source, providers: Providers) -> str | None:
    """The provider that a model's name points to, where that is not the weaker sources' place."""
    prefix, slash, rest = model.lower().partition("/")
    if prefix == "embedded" or (prefix == "openrouter" and slash):
        return prefix
    current = place.provider or providers.owner(place.choice.base_url or "") or "custom"
    if slash and current == "openrouter":
        return None
    maker = next((name for name, ids in _MAKERS.items() if ids.fullmatch(rest or prefix)), None)
    if current not in PROVIDERS and current != "embedded" and (place.choice.base_url or not place.hermes):
        # A gateway may serve any name, so only `maker/model` leaves it.
        return maker if slash and maker == prefix and providers.has_key(prefix) else None
    implied = (prefix if prefix in providers.defaults else None) if slash else maker
    unserved = implied is None or not providers.has_key(implied)
    if slash and unserved and providers.has_key("openrouter") and current != "embedded":
        return "openrouter"
    if slash and unserved and current == "embedded" and maker is None:
        return None  # a repository on Hugging Face, such as openai/gpt-oss-20b
    return None if implied == current else implied


def _locate(place: _Source, settings: Settings, providers: Providers) -> Endpoint:
    name, url = place.provider, place.choice.base_url
    if name == "embedded":
        return Endpoint("embedded", settings.embedded.model)
    if name == "custom" and not url:
        raise UsageError(tr("{source} names a custom provider but no base_url. Add one.", source=place.label))
    if url and name in ("", "custom"):
        if place.hermes and (place.hermes.api_key or place.hermes.key_env or place.hermes.wire != "chat"):
            return providers.from_hermes(place.hermes)
        return providers.at(url)
    endpoint = providers.named(name)
    if not place.hermes:
        return replace(endpoint, base_url=url or endpoint.base_url)
    endpoint = replace(endpoint, context_tokens=place.hermes.context_tokens or endpoint.context_tokens)
    # Hermes leaves the last provider's base_url behind, and heeds none for Anthropic or a named endpoint.
    unmoved = name in PROVIDERS and endpoint.base_url == PROVIDERS[name].base_url
    movable = (unmoved and name != "anthropic") or providers.hermes.service(name)
    return replace(endpoint, base_url=url) if url and movable and not providers.owner(url) else endpoint


def _model_id(model: str, provider: str) -> str:
    """The name as the provider itself knows it."""
    model = model.strip()
    prefix, slash, rest = model.partition("/")
    if prefix.lower() == provider == "embedded":
        return rest
    if slash and prefix.lower() == provider and (provider != "openrouter" or "/" in rest):
        model = rest
    return model.replace(".", "-") if provider == "anthropic" else model


def _checked(endpoint: Endpoint) -> Endpoint:
    endpoint = replace(endpoint, base_url=clean_url(endpoint.base_url))
    if not endpoint.model:
        raise UsageError(
            tr(
                "No model is named for {url}. Add --model NAME, or set model.model in hive.json.",
                url=endpoint.base_url,
            )
        )
    key = endpoint.api_key
    if key is None and not endpoint.key_setting.startswith(GENERIC_KEY):
        raise UsageError(
            tr(
                "The model {model} ({provider}, chosen by {source}) has no key. "
                "Set {setting}, or choose another model with `hive setup`.",
                model=endpoint.model,
                provider=endpoint.provider,
                source=endpoint.source,
                setting=endpoint.key_setting,
            )
        )
    if key and not (key.isascii() and key.isprintable() and " " not in key):
        raise UsageError(
            tr(
                "{setting} holds a space or a character that no key has. Paste it again.",
                setting=endpoint.key_setting,
            )
        )
    return endpoint
