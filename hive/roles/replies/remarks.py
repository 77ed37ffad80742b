"""What a role says beside its files: caveats, and which requirement each test covers."""

import re
from collections.abc import Collection

from hive.text import one_line

_MARKED = re.compile(r"(?im)^[\W\d]*(?:caveats?|warning|limitations?|note|注意)\W*[:：][*_\s]*(\S.*)")
_DOUBT = re.compile(
    r"(?i)\b(caveat|however|assum\w+|untested|unverified|workaround|beware|still (fails?|needs?)"
    r"|only (works|handles|supports)|(could|can|did|does|do|is|are|was|were|will|have|has)( ?not|n't)"
    r"|not (yet|handled|tested|supported))\b"
)
_MOST_CAVEATS = 5


def caveats_in(remarks: str) -> list[str]:
    """The lines that are marked as such, or else the sentences that sound like one."""
    found = _MARKED.findall(remarks) or filter(_DOUBT.search, re.split(r"(?<=[.!?])\s+|\n", remarks))
    return [one_line(each, 300) for each in found][:_MOST_CAVEATS]


def coverage_in(remarks: str, tests: Collection[str]) -> dict[str, list[int]]:
    """From lines such as "test_empty_input covers 1, 3"."""
    found: dict[str, list[int]] = {}
    for line in remarks.splitlines():
        if tail := re.search(
            r"(?i)(?:covers|:|=|->|→)\s*(?:req\w*\.?\s*)?((?:[R#]?\d{1,3}\b(?:, ?| and | & | )?)+)\W*$",
            line[-400:],
        ):
            named = [test for test in tests if re.search(rf"(?<!\w){re.escape(test)}(?!\w)", line)]
            for test in (test for test in named if not any(test in other != test for other in named)):
                found.setdefault(test, []).extend(map(int, re.findall(r"\d+", tail[1])))
    return found
