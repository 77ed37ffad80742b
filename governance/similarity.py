"""How alike texts are, by TF-IDF over words and, for scripts without spaces, pairs of characters."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
_STOP_WORDS = """
a about all also an and any are as at be been but by can do does each for from had has have how i if in into
is it its me my no not of on one or our s should so some than that the their them then there these they this
to up us was we were what when where which who will with would you your
"""
_STOP = frozenset(_STOP_WORDS.split())


def terms(text: str) -> list[str]:
    found = []
    for run, word in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if run:
            found += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        elif word not in _STOP:
            found.append(_stem(word))
    return found


def rank(query: str, documents: Sequence[str]) -> list[tuple[int, float]]:
    """The index and cosine of every document that shares a term with the query, best first."""
    wanted = terms(query)
    counted = [terms(document) for document in documents]
    # A one-character Chinese word is in no pair of its own.
    for character in {term for term in wanted if re.fullmatch(f"[{_UNSPACED}]", term)}:
        for document, found in zip(documents, counted, strict=True):
            found += [character] * (document.count(character) - found.count(character))
    return rank_terms(wanted, counted)


def rank_terms(query: Sequence[str], documents: Sequence[Sequence[str]]) -> list[tuple[int, float]]:
    holders = Counter(term for document in documents for term in set(document))

    def unit_vector(found: Sequence[str]) -> dict[str, float]:
        weights = {
            term: (1 + math.log(count)) * (1 + math.log((1 + len(documents)) / (1 + max(holders[term], 1))))
            for term, count in Counter(found).items()
        }
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}

    wanted = unit_vector(query)
    scores = []
    for index, document in enumerate(documents):
        if not wanted.keys().isdisjoint(document):
            cosine = sum(weight * wanted.get(term, 0) for term, weight in unit_vector(document).items())
            scores.append((index, min(cosine, 1.0)))
    return sorted(scores, key=lambda scored: -scored[1])


def _stem(word: str) -> str:
    """Folds common English endings, so that `parser`, `parses` and `parsing` meet."""
    if not word.isascii():
        return word
    if len(word) > 4 and word.endswith("ies"):
        return word[:-2]
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    word = _without(_without(word, "ing", "ed", "e"), "er")
    return word[:-1] + "i" if len(word) > 2 and word.endswith("y") else word


def _without(word: str, *endings: str) -> str:
    for ending in endings:
        if word.endswith(ending) and len(word) - len(ending) >= 4:
            return word.removesuffix(ending)
    return word
