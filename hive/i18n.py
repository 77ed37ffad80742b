"""Messages for people, in English or Chinese. The English text is the key into the catalogue."""

import json
from functools import cache
from pathlib import Path

_language = "en"


def set_language(language: str) -> None:
    global _language
    _language = language


def language() -> str:
    return _language


def tr(template: str, /, **values: object) -> str:
    """Translate a literal template, then fill in its `{names}`."""
    text = _catalogue(_language).get(template, template)
    return text.format(**values) if values else text


@cache
def _catalogue(language: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for path in sorted((Path(__file__).parent / "locales" / language).glob("*.json")):
        entries.update(json.loads(path.read_bytes()))
    return entries
