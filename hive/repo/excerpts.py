"""Files for a first prompt: whole where they fit, and else the definitions that bear on the request."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hive.repo.content import sources
from hive.repo.index import indexed
from hive.repo.notebooks import is_notebook
from hive.repo.paths import Hidden, nothing_hidden, real_name, shown
from hive.repo.ranking import rank, rarity
from hive.repo.symbols import VALUES, Symbol
from hive.repo.terms import Query, plain, quoted_share, terms_of
from hive.workspace.trees import Tree

_FRAME = 20  # what a prompt spends on each file, beside its path and text
_LEAST_SHARE, _MOST_FOR_PARTS = 200, 12_000
_KEY_FILES = 3
_PARAGRAPH_LINES = 30
_LABEL = len("[lines 100000-100000 of 100000]\n\n")


@dataclass(frozen=True)
class Excerpt:
    path: str
    text: str
    whole: bool  # false also for a notebook, whose text is not what the file holds


@dataclass(frozen=True)
class _Part:
    first: int
    last: int
    name: str = ""


def key_files(
    tree: Tree,
    query: str,
    room: int,
    *,
    hidden: Hidden = nothing_hidden,
    prefers: Callable[[str], bool] = bool,
) -> list[Excerpt]:
    """For roles that work before any plan has named files: those that the query names, then the most relevant."""
    ranking = rank(tree, query, hidden)
    others = [path for path in ranking.paths[len(ranking.named) :] if path in ranking.scores]
    others = (list(filter(prefers, others)) or others)[:_KEY_FILES]
    best = max((ranking.scores[path] for path in others), default=0)
    close = [path for path in others if ranking.scores[path] >= best / 3]
    return excerpts(tree, [*ranking.named, *close], query, room, hidden=hidden)


def excerpts(
    tree: Tree, paths: Iterable[str], query: str, room: int, *, hidden: Hidden = nothing_hidden
) -> list[Excerpt]:
    """Earlier paths are served first. Texts and paths together stay within `room`."""
    names = dict.fromkeys(path if path in tree else real_name(path, tree.entries) for path in paths)
    texts = sources(tree, (path for path in names if not hidden(path)))
    files = [(path, text) for path, text in texts if text and text.strip() and "\0" not in text]
    found, asked = [], Query.of(query)
    later = sum(len(text) + len(shown(path)) + _FRAME for path, text in files)
    for path, text in files:
        frame = len(shown(path)) + _FRAME
        later -= len(text) + frame
        share = max(room - later, room // 2) - frame
        if len(text) <= share:
            found.append(Excerpt(shown(path), text, whole=not is_notebook(path)))
        elif share > _LEAST_SHARE:
            symbols = dict(indexed(tree, [path]))[path].symbols
            parts = _relevant_parts(text, symbols, asked, min(share, _MOST_FOR_PARTS))
            found.append(Excerpt(shown(path), parts, whole=False))
        else:
            continue
        room -= len(found[-1].text) + frame
    return found


def _relevant_parts(text: str, symbols: list[Symbol], query: Query, room: int) -> str:
    lines = text.removesuffix("\n").split("\n")
    # What is left over after the best parts goes to an outline of the rest.
    left = room - min(room // 5, sum(len(symbol.signature) + 12 for symbol in symbols))
    parts = _parts(lines, symbols, left - _LABEL, query)
    bodies = ["\n".join(lines[part.first - 1 : part.last]) for part in parts]
    scores = _scores(parts, bodies, query)
    best, chosen = max(scores, default=0), []
    for at in sorted(range(len(parts)), key=lambda at: -scores[at]):
        # The top of a file has its imports, which any edit may need.
        wanted = scores[at] >= best / 5 or at == 0
        if wanted and len(bodies[at]) + _LABEL <= left:
            chosen.append(parts[at])
            left -= len(bodies[at]) + _LABEL
    blocks = [
        "\n".join([f"[lines {part.first}-{part.last} of {len(lines)}]", *lines[part.first - 1 : part.last]])
        for part in _joined(chosen, lines)
    ]
    rest = [each for each in symbols if not any(part.first <= each.line <= part.last for part in chosen)]
    blocks += _outline(rest, query, min(room // 3, room - sum(len(block) + 1 for block in blocks)))
    return "\n".join(blocks) or f"[the start of {len(lines)} lines]\n{text[: room - _LABEL]}"


def _parts(lines: list[str], symbols: list[Symbol], room: int, query: Query) -> list[_Part]:
    """The file cut into definitions, and paragraphs between them. Only what is too large is cut further."""
    parts, reached = [], 0
    for at, symbol in enumerate(symbols):
        if symbol.first <= reached:
            continue
        has_members = at + 1 < len(symbols) and symbols[at + 1].depth > symbol.depth
        by_members = (
            has_members and symbol.kind not in ("function", "method") and symbol.short_name not in query.names
        )
        if sum(len(line) + 1 for line in lines[symbol.first - 1 : symbol.last]) <= (
            room // 4 if by_members else room
        ):
            parts += _paragraphs(lines, reached + 1, symbol.first - 1, room)
            parts.append(_Part(symbol.first, symbol.last, symbol.short_name))
            reached = symbol.last
    return parts + _paragraphs(lines, reached + 1, len(lines), room)


def _paragraphs(lines: list[str], first: int, last: int, room: int) -> list[_Part]:
    parts, size = [], 0
    for number in range(first, last + 1):
        line, length = lines[number - 1], number - first + 1
        if length == 1 and not line.strip():
            first += 1
            continue
        size += len(line) + 1
        full = length >= _PARAGRAPH_LINES or size >= room // 3
        if number == last or full or (not line.strip() and length >= _PARAGRAPH_LINES // 3):
            parts.append(_Part(first, number))
            first, size = number + 1, 0
    return parts


def _scores(parts: list[_Part], bodies: list[str], query: Query) -> list[float]:
    found = [query.weights.keys() & terms_of(body) for body in bodies]
    spread = Counter(term for terms in found for term in terms)
    worth = {term: query.weights[term] * rarity(having, len(parts)) for term, having in spread.items()}
    decisive = 4 * rarity(1, len(parts) + 1)
    scores = []
    for part, body, terms in zip(parts, bodies, found, strict=True):
        score = math.fsum(worth[term] for term in terms) / (1 + len(body) / 4000)
        score += math.fsum(worth[term] for term in terms & terms_of(part.name))
        if terms and query.quotes:
            words = plain(body)
            score += decisive * sum(quoted_share(quote, words) for quote in query.quotes)
        scores.append(score + decisive * (part.name in query.names))
    return scores


def _joined(parts: list[_Part], lines: list[str]) -> list[_Part]:
    """In the file's order, with neighbours made one where that costs no more than a label."""
    joined: list[_Part] = []
    for part in sorted(parts, key=lambda part: part.first):
        if joined and part.first - joined[-1].last <= 3 and not any(lines[joined[-1].last : part.first - 1]):
            joined[-1] = _Part(joined[-1].first, part.last)
        else:
            joined.append(part)
    return joined


def _outline(symbols: list[Symbol], query: Query, room: int) -> list[str]:
    def place(symbol: Symbol) -> tuple[int, bool, int]:
        return -len(query.weights.keys() & terms_of(symbol.short_name)), symbol.kind in VALUES, symbol.depth

    kept = []
    room -= len(f"[{len(symbols)} of the {len(symbols)} definitions not shown, with their lines]")
    for symbol in sorted(symbols, key=place):
        line = f"{symbol.first}-{symbol.last}: {symbol.signature}"
        room -= len(line) + 1
        if room < 0:
            break
        kept.append((symbol.line, line))
    heading = f"[{len(kept)} of the {len(symbols)} definitions not shown, with their lines]"
    return [heading, *(line for _, line in sorted(kept))] if kept else []
