"""Records as JSON. A message in one is stored as its English text, with its id and arguments under "messages"."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from hive.i18n import Text, english

T = TypeVar("T")


def to_builtins(value: object) -> Any:
    return msgspec.to_builtins(value, builtin_types=(Text,))


def encode(value: object, indent: int | None = None) -> bytes:
    """By the standard library, which unlike msgspec can spell a file name that is not UTF-8."""
    document = to_builtins(value)
    if isinstance(document, dict) and (messages := dict.fromkeys(_messages_in(document))):
        document["messages"] = [_described(message) for message in messages]
    return json.dumps(document, ensure_ascii=False, indent=indent).encode(errors="backslashreplace")


def decode(data: bytes, kind: type[T]) -> T:
    document = json.loads(data)
    if isinstance(document, dict) and "messages" in document:
        # The text alone still says it all, in English.
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            messages = map(_rebuilt, document.pop("messages"))
            document = _with_messages(document, {message: message for message in messages})
    return msgspec.convert(document, kind)


def _messages_in(value: object) -> Iterator[Text]:
    if isinstance(value, Text):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _messages_in(item)


def _described(value: object) -> object:
    if not isinstance(value, Text):
        return value
    return {
        "id": value.template,
        "arguments": {name: _described(each) for name, each in value.arguments.items()},
    }


def _rebuilt(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    return english(stored["id"], **{name: _rebuilt(each) for name, each in stored["arguments"].items()})


def _with_messages(value: Any, messages: dict[str, Text]) -> Any:
    if isinstance(value, dict):
        return {key: _with_messages(item, messages) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_messages(item, messages) for item in value]
    return messages.get(value, value) if isinstance(value, str) else value
