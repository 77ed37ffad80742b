"""Decides which model answers: the first source that names one wins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.clouds import completed
from hive.settings.endpoint import Endpoint
from hive.settings.hermes import VARIABLE, Hermes, HermesEntry
from hive.settings.names import implied_provider, model_id, names_provider, refuse_foreign
from hive.settings.paths import hermes_home
from hive.settings.providers import (
    CLOUDS,
    GENERIC_KEY,
    KEY_OPTIONAL,
    LOCAL,
    Providers,
    canonical,
    clean_url,
    overlay,
    same_url,
)
from hive.settings.schema import PROVIDERS, ModelChoice, Settings


@dataclass(frozen=True)
class _Source:
    label: str
    choice: ModelChoice
    hermes: HermesEntry | None = None

    @property
    def provider(self) -> str:
        name = canonical(self.choice.provider or "")
        return "" if name == "auto" else name

    def provider_among(self, providers: Providers) -> str:
        return self.provider and providers.name_of(self.choice.provider or "")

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
    implied = None if naming is place else _implied(naming.choice.model or "", place, providers)
    if implied:
        place = _Source(naming.label, ModelChoice(provider=implied))
        said = [*said[: said.index(naming) + 1], place]
    said += [source for source in own if source not in said and _agrees(source, place)]

    endpoint = _locate(place, settings, providers)
    name = place.provider_among(providers)
    listed = name if name in providers.defaults else providers.owner(endpoint.base_url)
    usual = providers.defaults.get(listed or "", ModelChoice())
    wanted = overlay(*(source.choice for source in said))
    if wanted.api_key_env:
        endpoint = providers.keyed(endpoint, wanted.api_key_env)
    # Unlike a key or a header, these are safe with any server, so every source counts.
    tuning = overlay(*(source.choice for source in own), usual)
    here = overlay(wanted, ModelChoice(context_tokens=endpoint.context_tokens), usual)
    # A source that gives a URL means its model's name as it is written.
    is_verbatim = naming.choice.base_url and endpoint.provider == "custom"
    names = () if is_verbatim else (endpoint.provider, place.provider)
    endpoint = replace(
        endpoint,
        model=model_id(wanted.model or "", *names) or endpoint.model,
        source=naming.label,
        context_tokens=here.context_tokens,
        tool_calls=here.tool_calls,
        images=here.images,
        headers=_headers((usual.headers or {}) | (wanted.headers or {}), providers.hermes),
        proxy=_proxy(here.proxy or "", providers.hermes),
        region=here.region or "",
        project=here.project or "",
        temperature=tuning.temperature,
        max_tokens=tuning.max_tokens,
        reasoning_effort=tuning.reasoning_effort,
    )
    if endpoint.provider == "embedded":
        return endpoint
    endpoint = replace(endpoint, base_url=endpoint.base_url and clean_url(endpoint.base_url))
    endpoint = completed(endpoint, providers.hermes)
    endpoint = replace(endpoint, wire=wanted.wire or (listed in CLOUDS and usual.wire) or endpoint.wire)
    if naming is not place:
        refuse_foreign(endpoint.model, endpoint.provider, endpoint.base_url)
    return _checked(endpoint)


def stronger_model(settings: Settings, endpoint: Endpoint, *choices: ModelChoice) -> str | None:
    """The model that takes over from the one which `choices` led to, if one is named."""
    own = overlay(*choices)
    if own.stronger or own.model or own.provider or own.base_url:
        return own.stronger  # what is stronger than the common model may be weaker than a role's own
    return overlay(settings.model, settings.provider_defaults.get(endpoint.provider, ModelChoice())).stronger


def _sources(own: list[_Source], providers: Providers) -> Iterator[_Source]:
    """Lazy, so that Hermes's files matter only when nothing stronger has decided."""
    yield from own
    entry = providers.hermes.model()
    choice = ModelChoice(provider=entry.provider, model=entry.model, base_url=entry.base_url)
    hermes = _Source(str(providers.hermes.config_file), choice, entry)
    keys = providers.with_keys()
    is_open = "/" in entry.model and not names_provider(entry.model, providers)
    if not hermes.provider and is_open and providers.owner(entry.base_url) in (None, "openrouter"):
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
    url = place.choice.base_url
    current = place.provider_among(providers) or providers.owner(url or "") or "custom"
    # A gateway may serve any name, so only a name that says its provider leaves it.
    is_own = current not in PROVIDERS and current != "embedded" and bool(url or not place.hermes)
    implied = implied_provider(model, current, providers, is_gateway=is_own or current in (*LOCAL, *CLOUDS))
    return None if implied == current else implied


def _locate(place: _Source, settings: Settings, providers: Providers) -> Endpoint:
    name, url = place.provider_among(providers), place.choice.base_url and clean_url(place.choice.base_url)
    if name == "embedded":
        return Endpoint("embedded", settings.embedded.model)
    if name == "custom" and not url:
        raise UsageError(tr("{source} names a custom provider but no base_url. Add one.", source=place.label))
    if url and name in ("", "custom", "ollama"):
        if place.hermes and (place.hermes.api_key or place.hermes.key_env or place.hermes.wire != "chat"):
            return providers.from_hermes(place.hermes)
        return providers.at(url)
    endpoint = providers.named(name)
    if not place.hermes:
        return replace(endpoint, base_url=url or endpoint.base_url)
    endpoint = replace(endpoint, context_tokens=place.hermes.context_tokens or endpoint.context_tokens)
    # Hermes leaves the last provider's base_url behind, and heeds none for Anthropic or a named endpoint.
    unmoved = name in PROVIDERS and endpoint.base_url == (PROVIDERS[name].base_url or "")
    movable = (unmoved and name != "anthropic") or providers.hermes.service(name)
    return replace(endpoint, base_url=url) if url and movable and not providers.owner(url) else endpoint


def _headers(written: dict[str, str], hermes: Hermes) -> tuple[tuple[str, str], ...]:
    headers = tuple((name.strip(), _filled(value, hermes).strip()) for name, value in written.items())
    for name, value in headers:
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
            raise UsageError(
                tr(
                    "The header {name} cannot be sent. Write its name and value in plain ASCII.",
                    name=repr(name[:24]),
                )
            )
    return headers


def _proxy(written: str, hermes: Hermes) -> str:
    url = _filled(written, hermes)
    if url and not re.fullmatch(r"(https?|socks5h?)://[^\s/]+/?", url):
        raise UsageError(tr("model.proxy is not a proxy's URL. Write one such as socks5://localhost:1080"))
    return url


def _filled(text: str, hermes: Hermes) -> str:
    text = hermes.expanded(text)
    if unset := VARIABLE.search(text):
        raise UsageError(tr("The model's settings need {setting}. Set it.", setting=hermes.origin(unset[1])))
    return text


def _checked(endpoint: Endpoint) -> Endpoint:
    clean_url(endpoint.base_url)
    if not endpoint.model:
        raise UsageError(
            tr(
                "No model is named for {url}. Add --model NAME, or set model.model in hive.json.",
                url=endpoint.base_url,
            )
        )
    key = endpoint.api_key
    is_optional = endpoint.provider in KEY_OPTIONAL or endpoint.key_setting.startswith(GENERIC_KEY)
    if key is None and not is_optional:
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
