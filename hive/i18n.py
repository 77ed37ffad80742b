"""Messages for people, in English or Chinese. The English text is the key into the catalogue."""

import json
import re
from functools import cache
from pathlib import Path

LOCALES = Path(__file__).parent / "locales"
RECORDED = "build"  # the area whose messages a build stores, and so the one that `retell` knows

_FIELD = re.compile(r"\{(\w+)([!:][^{}]*)?\}")
_NESTED = ("outcome", "summary", "reason", "why")  # values that may be messages themselves
# Narrow, so that a model's own sentence is not taken for one of the shortest messages.
_SHAPES = {"engine": r"\S+", "role": r"\S+", "tasks": r"\S+(?:, \S+)*"}
_LONGEST_RETOLD = 1000

_language = "en"


def set_language(language: str) -> None:
    global _language
    _language = language


def language() -> str:
    return _language


def tr(template: str, /, **values: object) -> str:
    """Translate a literal template, then fill in its `{names}`."""
    return english(translation(template), **values)


def english(template: str, /, **values: object) -> str:
    """For a message that a model also reads, or that replay compares. People get it through `retell`."""
    return template.format(**values) if values else template


def translation(template: str) -> str:
    return _catalogue(_language).get(template) or template


def retell(text: str) -> str:
    """A build's stored message in today's language, whichever it was written in. Other text is unchanged."""
    if len(text) > _LONGEST_RETOLD or (_language == "en" and text.isascii()):
        return text
    for pieces, form, template in _recorded_forms():
        if all(piece in text for piece in pieces) and (found := _pattern(form).fullmatch(text)):
            return _refill(template, found)
    return text


def _refill(template: str, found: re.Match[str]) -> str:
    values = {name: retell(value) if name in _NESTED else value for name, value in found.groupdict().items()}
    return found[1] + _FIELD.sub(lambda field: values[field[1]], translation(template))


@cache
def _recorded_forms() -> list[tuple[list[str], str, str]]:
    """Each wording of each message with its fixed pieces, the most specific first."""
    forms = [
        (_FIELD.split(form)[::3], form, template)
        for path in LOCALES.glob(f"*/{RECORDED}.json")
        for template, translated in json.loads(path.read_bytes()).items()
        for form in filter(None, (template, translated))
    ]
    return sorted(forms, key=lambda each: -sum(map(len, each[0])))


@cache
def _pattern(form: str) -> re.Pattern[str]:
    # A task's key and a path may stand before a message.
    pattern, end = r"((?:[\w.-]+: )?(?:[\w./-]+, )?)", 0
    for field in _FIELD.finditer(form):
        value = r"[\d,]+" if field[2] in (":d", ":,") else _SHAPES.get(field[1], ".*?")
        is_repeated = f"(?P<{field[1]}>" in pattern
        pattern += re.escape(form[end : field.start()])
        pattern += f"(?P={field[1]})" if is_repeated else f"(?P<{field[1]}>{value})"
        end = field.end()
    return re.compile(pattern + re.escape(form[end:]), re.DOTALL)


@cache
def _catalogue(language: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for path in sorted((LOCALES / language).glob("*.json")):
        entries.update(json.loads(path.read_bytes()))
    return entries
