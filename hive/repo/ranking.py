"""Which files bear most on a request: BM25 over text, definitions and paths, then a look for what it quotes."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from hive.repo.content import sources
from hive.repo.index import indexed
from hive.repo.paths import Hidden, Purpose, named_in, nothing_hidden, purpose_of, shown
from hive.repo.terms import Query, plain, quoted_share, terms_of
from hive.workspace.trees import Tree

_SATURATION, _LENGTH_EFFECT = 2.0, 0.75  # BM25's k1 and b
# What a term adds by where it stands, beside up to 1 for the text.
_IN_DEFINITION, _IN_FOLDER, _IN_FILE_NAME = 0.4, 0.4, 1.0
_MANY_DEFINED = 100
_DEFINES_NAME, _HOLDS_QUOTE = 1.5, 1.0
_CANDIDATES_PER_QUOTE, _MOST_CANDIDATES = 20, 100
_WEIGHTS: dict[Purpose, float] = {
    "source": 1.0,
    "config": 0.6,
    "test": 0.45,
    "example": 0.45,
    "docs": 0.4,
    "changelog": 0.2,
    "vendored": 0.15,
}
_ABOUT: dict[Purpose, str] = {
    "config": r"config\w*|ci|workflows?|dependenc\w+|upgrade|bump|lint\w*",
    "test": r"tests?|fixtures?|coverage",
    "example": r"(?<!for )examples?|demos?|benchmarks?",
    "docs": r"docs?|documentation|readme|guide|tutorial|typos?",
    "changelog": r"change ?log|release notes",
    "vendored": r"vendor\w*|third.party",
}


@dataclass(frozen=True)
class Ranking:
    paths: list[str]  # every path of the tree, the most relevant first
    scores: dict[str, float]  # for the files that were read
    named: list[str]


@dataclass(frozen=True)
class _Hits:
    """What one file has of a query."""

    length: int
    counts: dict[str, int]
    placed: dict[str, float]
    names: frozenset[str]


def ranked_files(tree: Tree, query: str, *, hidden: Hidden = nothing_hidden) -> list[str]:
    """Every path, as it may be shown, the most relevant first."""
    return [shown(path) for path in rank(tree, query, hidden).paths]


def rank(tree: Tree, query: str, hidden: Hidden) -> Ranking:
    return _rank(tree, query, frozenset(filter(hidden, tree.entries)))


@lru_cache(maxsize=4)  # a prompt asks for the map and for the excerpts
def _rank(tree: Tree, text: str, secret: frozenset[str]) -> Ranking:
    query = Query.of(text)
    hits = _hits(tree, query, secret)
    weights = _weights(text)
    factors = {path: weights[purpose_of(path)] for path in hits}
    scores = {path: score * factors[path] for path, score in _scores(query, hits).items()}
    for path, bonus in _quote_scores(tree, query, hits, scores).items():
        scores[path] += bonus * factors[path]
    named = set(named_in(text, tree.entries))

    def place(path: str) -> tuple[bool, float, float, int, str]:
        return path not in named, -scores.get(path, 0), -factors.get(path, 0), path.count("/"), path

    paths = sorted(tree.entries, key=place)
    return Ranking(paths, scores, paths[: len(named)])


def _weights(text: str) -> dict[Purpose, float]:
    """What a request is about stands at its start. "Add a test" at the end does not make it about tests."""
    opening = re.split(r"[.!?]\s|\n|\band\b", text.strip()[:200].lower())[0]
    return _WEIGHTS | {each: 1.0 for each, words in _ABOUT.items() if re.search(rf"\b({words})\b", opening)}


def _hits(tree: Tree, query: Query, secret: frozenset[str]) -> dict[str, _Hits]:
    wanted, hits = frozenset(query.weights), {}
    for path, entry in indexed(tree, (path for path in tree.entries if path not in secret)):
        if entry.skipped:
            continue
        folder, _, name = path.rpartition("/")
        placed = dict.fromkeys(wanted & terms_of(folder), _IN_FOLDER)
        placed |= dict.fromkeys(wanted & terms_of(name.rpartition(".")[0] or name), _IN_FILE_NAME)
        defined = wanted.intersection(entry.defined_terms)
        # A file that defines hundreds of names has some with any word in them.
        weight = _IN_DEFINITION / (1 + len(entry.defined_terms) / _MANY_DEFINED)
        for term in defined:
            placed[term] = placed.get(term, 0) + weight
        names = query.names.intersection(symbol.short_name for symbol in entry.symbols if defined)
        counts = {term: entry.terms[term] for term in entry.terms.keys() & wanted}
        hits[path] = _Hits(sum(entry.terms.values()), counts, placed, names)
    return hits


def rarity(having: int, total: int) -> float:
    return math.log(1 + (total - having + 0.5) / (having + 0.5))


def _scores(query: Query, hits: dict[str, _Hits]) -> dict[str, float]:
    spread = Counter(term for found in hits.values() for term in found.counts.keys() | found.placed.keys())
    worth = {term: query.weights[term] * rarity(having, len(hits)) for term, having in spread.items()}
    definers = Counter(name for found in hits.values() for name in found.names)
    usual_length = sum(found.length for found in hits.values()) / max(len(hits), 1) or 1
    scores = {}
    for path, found in hits.items():
        damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * found.length / usual_length)
        parts = [worth[term] * count / (count + damping) for term, count in found.counts.items()]
        parts += [worth[term] * weight for term, weight in found.placed.items()]
        parts += [_DEFINES_NAME * rarity(definers[name], len(hits)) / definers[name] for name in found.names]
        scores[path] = math.fsum(parts)  # exact, so that the order of a set cannot change a rank
    return scores


def _quote_scores(
    tree: Tree, query: Query, hits: dict[str, _Hits], scores: dict[str, float]
) -> dict[str, float]:
    """The index tells which few files could hold a quote, and only those are read."""
    if not query.quotes:
        return {}
    best_first = sorted(hits, key=lambda path: -scores[path])
    candidates: dict[str, None] = {}
    for quote in query.quotes:
        terms = terms_of(quote)
        likely = sorted(best_first, key=lambda path: -len(hits[path].counts.keys() & terms))
        candidates |= dict.fromkeys(
            likely[: min(_CANDIDATES_PER_QUOTE, _MOST_CANDIDATES // len(query.quotes))]
        )
    texts = {path: plain(text) for path, text in sources(tree, candidates) if text}
    bonuses: dict[str, float] = {}
    for quote in query.quotes:
        shares = {path: share for path, text in texts.items() if (share := quoted_share(quote, text))}
        for path, share in shares.items():
            worth = _HOLDS_QUOTE * min(len(plain(quote).split()), 6) * math.log(2 + len(hits))
            bonuses[path] = bonuses.get(path, 0) + worth * share / max(sum(shares.values()), 1)
    return bonuses
