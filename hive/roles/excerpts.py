"""Showing a project of any size within a fixed number of characters."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from hive.workspace.trees import Tree

_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_]{2,}")
_DEFINITION = re.compile(
    r"^[ \t]{0,4}(?:(?:async|export|default|pub|public|static) )*+"
    r"(?:def|class|function|fn|func|struct|enum|trait|interface|type) +(\w+).{0,140}",
    re.MULTILINE,
)
_CONSTANT = re.compile(r"^(\w+)\s*[:=]", re.MULTILINE)
_UNREADABLE = re.compile(
    r"(^|/)(node_modules|vendor|dist)/|\.(lock|map|min\.js|png|jpe?g|gif|ico|pdf|zip|gz|mo|woff2?)$"
)
_WINDOW_LINES = 30
_MOST_RANKED = 60


@dataclass(frozen=True)
class Excerpt:
    path: str
    text: str
    whole: bool


def project_map(tree: Tree, query: str, room: int) -> str:
    """The folders, then the files that bear most on the query, each with what it defines."""
    ranked = _ranked(tree, query)
    terms, shown = _terms(query), islice(ranked.items(), 2 * _MOST_RANKED + 1)
    lines = [f"{path}: {', '.join(_most_telling(names, terms))}".rstrip(": ") for path, names in shown]
    if sum(map(len, lines)) + len(lines) <= room and len(lines) <= 2 * _MOST_RANKED:
        return "\n".join(sorted(lines))
    folders = Counter("/".join(path.split("/")[:-1][:2]) or "." for path in ranked)
    overview = ", ".join(f"{folder}/ ({count})" for folder, count in folders.most_common(30))[: room // 5]
    return "\n".join(
        _first([f"Folders: {overview}", "The most relevant files:", *lines[:_MOST_RANKED]], room)
    )


def key_files(tree: Tree, query: str, room: int) -> list[Excerpt]:
    """For roles that work before any plan has named files: those that the query names, then the most relevant."""
    ranked = _ranked(tree, query)
    source = [path for path, names in ranked.items() if names]
    return excerpts(tree, [*(path for path in ranked if path in query), *source[:3]], query, room)


@lru_cache(maxsize=2)
def _ranked(tree: Tree, query: str) -> dict[str, list[str]]:
    """Each file with the names that it defines, the most relevant first."""
    # A term counts as a word of its own, or as a part of one between underscores.
    terms = {
        term: re.compile(rf"{term}(?<![a-z0-9]{term})(?![a-z0-9])").search for term in sorted(_terms(query))
    }
    hits: dict[str, dict[str, float]] = {}
    names: dict[str, list[str]] = {}
    for path, text in tree.texts(path for path in tree.entries if not _UNREADABLE.search(path)):
        names[path] = list(dict.fromkeys(_DEFINITION.findall(text)))
        places = ((text.lower(), 1.0), (" ".join(names[path]).lower(), 3.0), (path.lower(), 6.0))
        hits[path] = {
            term: weight
            for place, weight in places
            for term, find in terms.items()
            if term in place and find(place)
        }
    spread = Counter(term for found in hits.values() for term in found)

    def relevance(path: str) -> float:
        score = sum(weight * math.log(1 + len(hits) / spread[term]) for term, weight in hits[path].items())
        return score * (0.5 if "test" in path or not names[path] else 1)

    return {path: names[path] for path in sorted(hits, key=relevance, reverse=True)}


def _most_telling(names: list[str], terms: set[str]) -> list[str]:
    first = sorted(names, key=lambda name: (not terms & _terms(name), name.startswith("_")))[:12]
    return [*first, "…"] if len(names) > 12 else first


def excerpts(tree: Tree, paths: Iterable[str], query: str, room: int) -> list[Excerpt]:
    """Earlier paths are served first. A file that does not fit shrinks to its relevant parts."""
    files = [
        (path, text) for path, text in tree.texts(dict.fromkeys(paths)) if text.strip() and "\0" not in text
    ]
    shown, later = [], sum(len(text) for _, text in files)
    for path, text in files:
        later -= len(text)
        share = max(room - later, room // 2)
        if len(text) <= share:
            shown.append(Excerpt(path, text, whole=True))
        elif share > 200:
            shown.append(Excerpt(path, _relevant_parts(text, query, min(share, 12_000)), whole=False))
        else:
            break
        room -= len(shown[-1].text) + len(path) + 20
    return shown


def _relevant_parts(text: str, query: str, room: int) -> str:
    lines, terms = text.split("\n"), _terms(query)
    outline = [
        f"{number}: {line.strip()[:140]}" for number, line in enumerate(lines, 1) if _DEFINITION.match(line)
    ]
    outline = _first(sorted(outline, key=lambda line: not terms & _terms(line)), room // 3)
    outline.sort(key=lambda line: int(line.partition(":")[0]))
    windows = {at: "\n".join(lines[at : at + _WINDOW_LINES]) for at in range(0, len(lines), _WINDOW_LINES)}
    found = {at: terms & _terms(window) for at, window in windows.items()}
    spread = Counter(term for matched in found.values() for term in matched)
    names = set(_WORD.findall(query))

    def relevance(at: int) -> float:
        # A name that the query spells out matters most where it is defined, and just below that.
        nearby = windows[at] + windows.get(at - _WINDOW_LINES, "")[-400:]
        defined = names.intersection([*_DEFINITION.findall(nearby), *_CONSTANT.findall(nearby)])
        return sum(1 / spread[term] for term in found[at]) + 3 * len(defined) + (at == 0)

    ranked = sorted(windows, key=relevance, reverse=True)
    labelled = [f"[from line {at + 1}]\n{windows[at]}" for at in ranked]
    kept = len(_first(labelled, room - sum(map(len, outline)) - len(outline) - 20))
    parts = [part for _, part in sorted(zip(ranked[:kept], labelled, strict=False))]
    return "\n".join(["[outline]", *outline, *parts] if outline else parts)


def _terms(text: str) -> set[str]:
    words = {word.lower() for word in set(_WORD.findall(text))}
    return words | {part for word in words if "_" in word for part in word.split("_") if len(part) > 2}


def _first(lines: Sequence[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            break
        kept.append(line)
    return kept
