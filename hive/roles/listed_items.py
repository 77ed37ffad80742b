"""The items of the user's own list, and those of them that a brief has dropped."""

import re
from collections.abc import Sequence

from hive.repo.terms import terms_of
from hive.text import one_line

_MOST_ITEMS = 30  # a longer list is a specification, which a brief sums up
_ITEM = re.compile(
    r"^ ?(?:\(?\d{1,2}[.)、]|[-*+•])\s*(?:\[[ xX]\] )?(?<=[\s、])(\S.*(?:\n {2,}\S.*)*)", re.MULTILINE
)
_INLINE_ITEM = re.compile(r"(?:^|(?<=[\s:;,]))\(?(\d{1,2})[.)]\s")
_NO_REQUEST = re.compile(
    r"(?i)reproduc|\bsteps\b|environment|versions?\b|\btried\b|actual|checklist|background|references"
)


def listed_items(request: str) -> list[str]:
    text = re.sub(r"(?ms)^\s*```.*?^\s*```|^\s*(>>>|\$) .*?(?=\n\s*\n|\Z)", "", request)
    items, heading, end = [], "", 0
    for item in _ITEM.finditer(text):
        heading = (text[end : item.start()].strip().splitlines() or [heading])[-1]
        items += [] if _NO_REQUEST.search(heading) else [item[1]]
        end = item.end()
    if len(items) < 2 and not _NO_REQUEST.search(text):
        _, *pieces = _INLINE_ITEM.split(text)
        if pieces[::2] == [str(number) for number in range(1, len(pieces) // 2 + 1)]:
            items = [piece.strip().split("\n")[0].rstrip(",;") for piece in pieces[1::2]]
    return [one_line(item, 400) for item in items] if 2 <= len(items) <= _MOST_ITEMS else []


def dropped_items(items: Sequence[str], requirements: Sequence[str]) -> list[str]:
    """An item counts as dropped if the requirements have few of the words that set it apart from the others."""
    said, words = _stems(" ".join(requirements)), [_stems(item) for item in items]
    own = [each.difference(*words[:at], *words[at + 1 :]) or each for at, each in enumerate(words)]
    return [item for item, each in zip(items, own, strict=True) if each and 4 * len(each & said) < len(each)]


def _stems(text: str) -> set[str]:
    pairs = (text[at : at + 2] for at in range(len(text)))
    return {term[:5] for term in terms_of(text)} | {
        pair for pair in pairs if re.fullmatch("[\u4e00-\u9fff]{2}", pair)
    }
