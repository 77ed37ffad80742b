"""The keys that HIVE can see, so that none of them reaches a record, a prompt or the screen."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from hive.errors import UsageError
from hive.settings.hermes import VARIABLE, Hermes
from hive.settings.paths import hermes_home, hermes_root
from hive.settings.schema import Settings

REDACTED = "[redacted]"
WITHHELD = "[redacted by HIVE]"  # in a build, where the mark must not be mistaken for a project's own text
MIN_LENGTH = 8
REMOTE_TOKEN = "HIVE_REMOTE_TOKEN"

_SECRET_NAME = re.compile(
    r"(?:^|[_-])(?:api_?key|key|token|secret|pg_?password|password|passwd|pass|credentials?|authorization|pat)"
    r"(?:$|[_-](?!(?:env|file|path|dir|name|url|id|limit|type)$|\d+$))|api_?key_\d+$",
    re.IGNORECASE,
)
_KEY_PREFIX = re.compile(r"(sk|pk|rk|gh[a-z]|xox[a-z]|hf|gsk|glpat|xai)[-_]")
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
# Redacting a number, a placeholder or a plain word would damage ordinary text and code.
_HARMLESS = re.compile(r"[\d.]{,15}|\$\{?(env:)?\w+\}?|[A-Z]?[a-z]{,15}|no-key-required|not-needed|lm-studio")


def known_secrets(settings: Settings, *, words_too: bool = True) -> frozenset[str]:
    """Credentials in the environment, in Hermes's .env and config.yaml, and in hive.json's records.

    Without `words_too`, a value such as `created_at` is left out, unless it is a provider's key.
    """
    choices = (settings.model, *settings.provider_defaults.values(), *settings.agent_overrides.values())
    key_variables = {choice.api_key_env for choice in choices}
    variables = list(os.environ.items())
    written = [*_pairs(settings.mcp_servers, set()), *_pairs(settings.engines, set())]
    for choice in choices:
        written += [*(choice.headers or {}).items(), ("proxy", choice.proxy or "")]
    for home in {hermes_root(), hermes_home()}:
        hermes = Hermes(home)
        with suppress(UsageError):
            variables += hermes.env.items()
        with suppress(UsageError):
            written += _pairs(hermes.config, set())
    for name, value in written:
        if name in ("key_env", "api_key_env"):
            key_variables.add(value)
        elif _SECRET_NAME.search(name):
            key_variables.update(VARIABLE.findall(value))

    found = set()
    for name, value in (*variables, *written):
        found.update(_URL_PASSWORD.findall(value))
        if name in key_variables or _SECRET_NAME.search(name):
            found.add(value.strip().removeprefix("Bearer "))
    key_variables.update(name for name, _ in (*variables, *written) if name.lower().endswith("api_key"))
    keys = {value.strip() for name, value in (*variables, *written) if name in key_variables}
    return frozenset(
        value
        for value in found
        if not _is_harmless(value) and (words_too or value in keys or not _is_words(value))
    ) | {value for name, value in variables if name == REMOTE_TOKEN and len(value) >= MIN_LENGTH}


def redact(text: str, secrets: Iterable[str], mark: str = REDACTED) -> str:
    # Longest first, in one pass: one key may hold another, and the marker must not be searched again.
    present = sorted((secret for secret in secrets if secret and secret in text), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, present)), mark, text) if present else text


def mask(key: str) -> str:
    """Enough of a key to tell it from another, and too little to use."""
    return f"{key[:3]}…{key[-4:]}" if len(key) >= 20 else "****"


def _is_harmless(value: str) -> bool:
    # A path must exist to count as one, since a base64 key can start with a slash too.
    is_path = value.startswith("~/") or (value.startswith("/") and os.access(value, os.F_OK))
    return len(value) < MIN_LENGTH or is_path or bool(_HARMLESS.fullmatch(value))


def _is_words(value: str) -> bool:
    """A name or a phrase, which code may hold for reasons of its own. A key that a machine made is neither."""
    words, numbers = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", value), re.findall(r"\d+", value)
    unspeakable = [word for word in words if not re.search("(?i)[aeiouy]", word)]
    is_short = all(len(word) <= 14 for word in words) and len("".join(numbers)) <= 4 and len(numbers) <= 2
    return (
        is_short and len(unspeakable) <= 1 and len(value) >= 3 * len(words) and not _KEY_PREFIX.match(value)
    )


def _pairs(node: object, seen: set[int], name: str = "") -> Iterator[tuple[str, str]]:
    """Every text in a document, with the key it stands under. YAML's anchors can form cycles."""
    if isinstance(node, str):
        yield name, node
    elif isinstance(node, dict | list) and id(node) not in seen:
        seen.add(id(node))
        children = node.items() if isinstance(node, dict) else ((name, child) for child in node)
        for key, child in children:
            yield from _pairs(child, seen, str(key))


def redactor(settings: Settings) -> Callable[[str], str]:
    """For a build, whose requests, replies and records are full of a project's own words."""
    return partial(redact, secrets=known_secrets(settings, words_too=False), mark=WITHHELD)
