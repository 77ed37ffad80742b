"""Checking the places that a text cites as path:line."""

import re

from msgspec import Struct

from hive.i18n import tr
from hive.repo.paths import Hidden, named_in, real_name
from hive.text import one_line
from hive.workspace.trees import Tree

_CITATION = re.compile(r"(?<![\w/:.@\\+-])([\w@./+\\-]{1,300})(?::|#L)(\d{1,7})(?:[-–]L?(\d{1,7}))?(?!\d)")


class Citation(Struct, frozen=True):
    file: str
    line: int
    last_line: int
    text: str  # of its first line


def checked_citations(text: str, tree: Tree, hidden: Hidden) -> tuple[str, list[Citation], list[str]]:
    """The text without the citations of lines that are not there, then the sound citations, then those others."""
    citations, unfound = dict[Citation, None](), list[str]()

    def checked(match: re.Match[str]) -> str:
        name, first, last = (
            real_name(match[1].removeprefix("./"), tree.entries),
            int(match[2]),
            int(match[3] or match[2]),
        )
        path = name if name in tree else next(iter(named_in(name, tree.entries)), "")
        if not path and (
            not re.search(r"\.[A-Za-z]\w*$", name) or re.search(r"\.(com|org|net|io|dev|local)$", name)
        ):
            return match[0]  # such as a host and its port
        lines = [] if hidden(path) else tree.text(tree.resolved(path)).removesuffix("\n").split("\n")
        if path and 1 <= first <= last <= len(lines):
            citations[Citation(path, first, last, one_line(lines[first - 1], 120))] = None
            return match[0]
        unfound.append(match[0])
        return tr("[no such lines]")

    return _CITATION.sub(checked, text), list(citations), unfound
