"""Messages for people, in English or Chinese. The English text is the key into the catalogue."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

LOCALES = Path(__file__).parent / "locales"


T = TypeVar("T")
_language = "en"


def set_language(language: str) -> None:
    global _language
    _language = language


def language_from_environment() -> str:
    """What HIVE_LANG asks for, or "". It wins over the settings."""
    asked = os.environ.get("HIVE_LANG", "").strip().lower()[:2]
    return asked if asked in ("en", "zh") else ""


def language() -> str:
    return _language


def tr(template: str, /, **values: object) -> str:
    """Translate a literal template, then fill in its `{names}`."""
    return _filled(translation(template), {name: translated(_argument(values[name])) for name in values})


class Text(str):
    """English for models and records, which keeps its template and arguments so that people get their language."""

    template: str
    arguments: dict[str, Any]

    def __add__(self, other: str) -> "Text":
        return english("{first}{second}", first=self, second=other) if other else self

    def __radd__(self, other: str) -> "Text":
        return english("{first}{second}", first=other, second=self) if other else self


def english(template: str, /, **values: object) -> Text:
    """For a message that is stored, or that a model reads. People get it through `translated`."""
    arguments = {name: _argument(value) for name, value in values.items()}
    text = Text(_filled(template, arguments))
    text.template, text.arguments = template, arguments
    return text


def translated(value: T) -> T | str:
    return tr(value.template, **value.arguments) if isinstance(value, Text) else value


def _argument(value: object) -> object:
    """As it can be stored: a number, a text, or a message of its own."""
    if isinstance(value, Exception) and value.args and isinstance(value.args[0], Text):
        return value.args[0]
    return value if isinstance(value, Text) or type(value) in (int, float) else str(value)


def _filled(template: str, values: dict[str, Any]) -> str:
    return template.format(**values) if values else template


def translation(template: str) -> str:
    return _catalogue(_language).get(template) or template


@cache
def _catalogue(language: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for path in sorted((LOCALES / language).glob("*.json")):
        entries.update(json.loads(path.read_bytes()))
    return entries
