"""JSON as people write it by hand: with comments and trailing commas."""

import json
import re

_STRING = r'"(?:\\.|[^"\\])*+"?'


def parse(data: bytes) -> object:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        text = error.doc
    for extra in (r"//[^\n]*|/\*.*?(?:\*/|\Z)", r",(?=\s*+[}\]])"):
        # Blanked rather than cut, so that a mistake is still reported at its own line and column.
        text = re.sub(f"({_STRING})|{extra}", _blank_unless_string, text, flags=re.DOTALL)
    return json.loads(text) if text.strip() else {}


def _blank_unless_string(found: re.Match[str]) -> str:
    return found[1] or re.sub(r"\S", " ", found[0])
