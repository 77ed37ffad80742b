"""The words by which a request and a file are compared."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_]{1,79}|[^\x00-\x7f\W]{2,80}")
_RUN = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENDING = re.compile(r"(?<=...)(?:ations?|ings?|ions?|ers?|ed|ate[sd]?|ating|es|e|(?<![su])s)$")
_QUOTED = re.compile(r"`([^`\n]+)`|\"([^\"\n]+)\"|“([^“”\n]+)”|(?<!\w)'([^'\n]+)'(?!\w)")
_FENCED = re.compile(r"^```.*\n((?:.*\n)*?)```", re.MULTILINE)
_CODE_LIKE = re.compile(r"[a-z][A-Z]|\w_\w")
_FILLER = """
about after all also an and any are as at be because been before being but by can cannot could did do does doesn
don each even for from had has have how if in instead into is isn it its just like me more my no not now of on one
only or other our please same should so some still such than that the their them then there these they this those
though to too up us very want was we were what when where whether which while who why will with would you your
"""
_STOP_WORDS = frozenset(_FILLER.split())
_MOST_QUOTES = 40


def _stem(word: str) -> str:
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return word[:-3] + "y"
    stem = _ENDING.sub("", word)
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] else stem


@lru_cache(maxsize=100_000)
def _split(word: str) -> tuple[str, ...]:
    """A word's parts and the whole, so that `maxSize`, `max_size` and "max size" meet."""
    if not word.isascii():  # Chinese has no spaces to split at
        return tuple(map("".join, pairwise(word.lower())))
    parts = [part for part in map(str.lower, _PART.findall(word)) if len(part) > 1]
    whole = word.replace("_", "").lower()
    return tuple(_stem(each) for each in dict.fromkeys([*parts, whole]) if each not in _STOP_WORDS)


def count_terms(text: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    for word, count in Counter(_WORD.findall(text)).items():
        for term in _split(word):
            counts[term] = counts.get(term, 0) + count
    return counts


def terms_of(text: str) -> set[str]:
    return {term for word in _WORD.findall(text) for term in _split(word)}


def plain(text: str) -> str:
    """Only the words, so that a message is found across line breaks, quotes and escapes."""
    return f" {' '.join(_RUN.findall(text.lower()))} "


@dataclass(frozen=True)
class Query:
    weights: dict[str, float]
    names: frozenset[str]  # identifiers, as it spells them
    quotes: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> "Query":
        quotes = [line.strip() for block in _FENCED.findall(text) for line in block.split("\n")]
        quotes = ["".join(groups) for groups in _QUOTED.findall(text)] + quotes
        quotes = [quote[:300] for quote in dict.fromkeys(quotes) if terms_of(quote)][:_MOST_QUOTES]
        words = _WORD.findall(text)
        names = {word for word in words if _CODE_LIKE.search(word)}
        names.update(re.findall(r"\b(\w+)\(", text))
        names.update(word for quote in quotes if " " not in quote for word in _WORD.findall(quote))
        # Neighbours may be one identifier in the code.
        weights = {_stem((one + two).replace("_", "").lower()): 0.7 for one, two in pairwise(words)}
        weights |= {term: min(count, 4) ** 0.5 for term, count in count_terms(text).items()}
        return cls(dict(sorted(weights.items())), frozenset(names), tuple(quotes))


def quoted_share(quote: str, text: str) -> float:
    """How much of a quote stands in a `plain` text. A message is often found only around its variable parts."""
    if plain(quote) in text:
        return 1.0
    words = plain(quote).split()
    runs = [f" {' '.join(words[at : at + 3])} " for at in range(len(words) - 2)]
    return sum(run in text for run in runs) / len(runs) if runs else 0.0
