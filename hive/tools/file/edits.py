"""Replacing one passage of a text, and explaining a miss."""

import re
from difflib import get_close_matches

from hive.runtime.errors import ToolError
from hive.text import clip


def replace_once(text: str, old: str, new: str) -> str:
    """Line endings in `old` match either kind, and those in `new` become the file's."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old:
        raise ToolError("old_text is empty. To create or replace a whole file, use file_write.")
    if old == new:
        raise ToolError("old_text and new_text are the same, so nothing would change.")
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, old.split("\n"))))
    first = pattern.search(text)
    if not first:
        raise ToolError(f"old_text was not found. {_hint(text.replace(chr(13), ''), old, new)}")
    if second := pattern.search(text, first.start() + 1):
        lines = " and ".join(str(text.count("\n", 0, match.start()) + 1) for match in (first, second))
        raise ToolError(
            f"old_text occurs more than once, first on lines {lines}. Include more lines around it."
        )
    if text.count("\r\n") * 2 > text.count("\n"):
        new = new.replace("\n", "\r\n")
    return text[: first.start()] + new + text[first.end() :]


def _hint(text: str, old: str, new: str) -> str:
    if len(new.strip()) > 10 and new in text:
        return "new_text is already in the file, so this edit may have been made."
    wanted = old.strip("\n").split("\n")
    lines = text.split("\n")[:20_000]
    outlines = [line.strip()[:200] for line in lines]
    # The longest line is the likeliest to be unique.
    offset, anchor = max(enumerate(line.strip() for line in wanted), key=lambda pair: len(pair[1]))
    close = get_close_matches(anchor[:200], outlines, n=1)
    if not close:
        return "Read the file again and copy the passage exactly."
    start = max(outlines.index(close[0]) - offset, 0)
    passage = clip("\n".join(lines[start : start + len(wanted)]), 2000)
    return (
        f"It must match exactly, spaces included. The closest passage starts on line {start + 1}:\n{passage}"
    )
