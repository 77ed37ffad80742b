"""Finding the JSON in a reply. Untidy replies are read; cut-off ones are never completed by guessing."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, islice
from typing import Any

from hive import limits
from hive.text import one_line, printable

_REPAIRABLE_CHARACTERS = 30_000
_MOST_STARTS = 200
_REASONING = (
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "thought", "reasoning", "seed:think")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
)
_GIVING_UP = re.compile(
    r"^[*_# ]*(?:I )?GIVE UP[*_]*[:：][*_\s]*(\S.*(?:\n.+)*)", re.MULTILINE | re.IGNORECASE
)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|[\[\]{}]', re.DOTALL)


class InvalidReply(ValueError):
    """The message tells the model what to mend."""


class GaveUp(InvalidReply):
    """The role says that it cannot do what is asked. The message is its reason."""


def without_reasoning(text: str) -> str:
    """Local servers leave a model's thinking in its reply, where drafts would pass for answers."""
    for opening, closing in _REASONING:
        while True:
            head, closed, answer = text.partition(closing)
            # A chat template may have put the opening mark in the prompt.
            stands_alone = head.endswith("\n") and answer.startswith("\n") and opening not in head
            is_outside_blocks = len(re.findall(r"(?m)^\s*```", head)) % 2 == 0
            is_leading = head.lstrip().startswith(opening) or not re.search(r"[`{]", head)
            if not (closed and (is_leading or (stands_alone and is_outside_blocks))):
                break
            text = answer
        if text.lstrip().startswith(opening):
            return ""
    return text


def reason_to_give_up(text: str) -> str:
    found = _GIVING_UP.search(text)
    return one_line(found[1], 600) if found else ""


def read_json(text: str, schema: dict[str, Any], *, cut_off: bool = False) -> dict[str, Any]:
    """The last object in the reply that fits the schema."""
    if cut_off:
        raise InvalidReply("The reply was cut off at the length limit. Send a shorter one.")
    text = without_reasoning(text)
    if reason := reason_to_give_up(text):
        raise GaveUp(reason)
    brackets = [token for token in _STRING_OR_BRACKET.findall(text) if token[0] != '"']
    if max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0) > limits.JSON_NESTING:
        raise InvalidReply(f"The reply is nested more than {limits.JSON_NESTING} levels deep.")
    mistakes: list[str] = []
    for candidate in _candidates(text, mistakes):
        try:
            return checked(candidate, schema)
        except (InvalidReply, RecursionError) as mistake:
            mistakes.append(str(mistake))
    raise InvalidReply(mistakes[0] if mistakes else "The reply holds no JSON object.")


def checked(value: Any, schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    value = _tidied(value, schema)
    if error := best_match(Draft202012Validator(schema).iter_errors(value)):
        raise InvalidReply(f"{error.json_path}: {error.message[-300:]}")
    return dict(value)


def _candidates(text: str, mistakes: list[str]) -> Iterator[Any]:
    """Last first. Nothing inside a broken object counts: a part must not pass for the whole."""
    decoder, end = json.JSONDecoder(strict=False), 0
    found: list[Any] = []
    for start in islice(re.finditer(r"""\{\s*(?:["'/]|\w+\s*:)|\[\s*\{""", text), _MOST_STARTS):
        if start.start() < end:
            continue
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            mistakes.append(f"The JSON does not parse: {error}")
            end = _end_of_brackets(text, start.start())
            # Repair mends quotes and commas. It must not invent the end of a reply that has none.
            if not end:
                return
            value = _repaired(text[start.start() : end])
        found.append(value)
    yield from reversed(found)


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            return token.end()
    return 0


def _repaired(text: str) -> Any:
    import json_repair

    with suppress(Exception):  # the library's failures on odd input are of many kinds
        return json_repair.loads(text) if len(text) <= _REPAIRABLE_CHARACTERS else None
    return None


def _tidied(value: Any, schema: dict[str, Any]) -> Any:
    """Undo slips whose meaning is plain: letter case, nulls, a number as text, one item for a list."""
    kind, properties = schema.get("type"), schema.get("properties", {})
    if kind == "object":
        if not isinstance(value, dict) and "x-shorthand" in schema:
            value = {schema["x-shorthand"]: value}
        if isinstance(value, dict):
            fields = {str(key).lower(): item for key, item in value.items() if item is not None}
            return {key: _tidied(fields[key], properties[key]) for key in properties if key in fields}
    elif kind == "array":
        items = value if isinstance(value, list) else [value]
        return [_tidied(item, schema["items"]) for item in items if item not in (None, "")]
    elif (
        kind == "integer"
        and isinstance(value, str)
        and (number := re.fullmatch(r"\D{0,12}([0-9]{1,6})", value))
    ):
        return int(number[1])
    elif kind == "string":
        if isinstance(value, dict):
            value = next(
                (value[key] for key in ("text", "description", "question", "path") if key in value), value
            )
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = "\n".join(value)
        if type(value) in (str, int):
            text = printable(str(value)).strip()
            return text.lower() if "enum" in schema else text
    return value
