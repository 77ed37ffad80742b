"""A repository's instruction files, such as AGENTS.md, and which of them apply to a file."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from pathspec import GitIgnoreSpec

from hive.repo.excerpts import Excerpt
from hive.repo.paths import Hidden, shown
from hive.workspace.trees import Tree, folders_of

_IN_ANY_FOLDER = ("agents.md", "agents.override.md", "claude.md", "gemini.md")
_AT_THE_ROOT = re.compile(r"\.cursorrules|\.claude/claude\.md|\.github/copilot-instructions\.md")
_RULE = re.compile(r"\.cursor/rules/.+\.mdc?|\.claude/rules/.+\.md|\.github/instructions/.+\.md")
_GUIDE = re.compile(r"(\.github/|docs/)?contributing(\.(md|rst|txt|adoc))?")
_FRONT_MATTER = re.compile(r"\A---\r?\n(.*?)\n---", re.DOTALL)
_IMPORT = re.compile(r"(?<![\w`])@([\w./-]+\.\w+)")


def instruction_files(tree: Tree, paths: Iterable[str]) -> list[str]:
    """Those that apply to these files, or to the whole. The weakest comes first, and the nearest last."""
    paths = list(paths)
    folders, found = {"", *folders_of(paths)}, _candidates(tree)
    applying = [path for path in found if _GUIDE.fullmatch(path.lower())][:1]
    applying += [path for path in found if _AT_THE_ROOT.fullmatch(path.lower())]
    applying += [
        path for path in found if _RULE.fullmatch(path.lower()) and _rule_applies(tree.text(path), paths)
    ]
    lowered = {path.lower() for path in found}
    for path in sorted(found, key=lambda path: path.count("/")):
        folder, name = posixpath.split(path)
        is_overridden = (
            name.lower() == "agents.md" and posixpath.join(folder, "agents.override.md").lower() in lowered
        )
        if name.lower() in _IN_ANY_FOLDER and folder in folders and not is_overridden:
            applying += [path, *_imported(tree, path)]
    return list(dict.fromkeys(path for path in map(tree.resolved, applying) if path in tree))


def instructions(tree: Tree, paths: Iterable[str], room: int, hidden: Hidden) -> list[Excerpt]:
    """Their texts. Where there is not room for all, the nearest are served first."""
    found: dict[str, Excerpt] = {}
    for path, text in reversed(list(tree.texts(path for path in paths if not hidden(path)))):
        # A guide for people is long, and mostly about accounts and pull requests.
        share = min(room, max(room // 3, 1500)) if _GUIDE.fullmatch(path.lower()) else room
        if text.strip() and share > 100 and text not in found:
            found[text] = Excerpt(shown(path), text[:share], whole=len(text) <= share)
            room -= len(found[text].text)
    return list(reversed(found.values()))


@lru_cache(maxsize=4)
def _candidates(tree: Tree) -> list[str]:
    return [
        path
        for path in tree.entries
        if (lowered := path.lower()).endswith(_IN_ANY_FOLDER)
        or (lowered[0] in ".cd" and any(rule.fullmatch(lowered) for rule in (_AT_THE_ROOT, _RULE, _GUIDE)))
    ]


def _rule_applies(text: str, paths: list[str]) -> bool:
    """Editors' rules name their files in a header."""
    if not (header := _FRONT_MATTER.match(text)) or re.search(r"(?im)^alwaysApply:\s*true", header[1]):
        return True
    listed = re.search(r"(?ms)^(?:globs|applyTo|paths):(.*?)(?=^\w|\Z)", header[1])
    globs = re.findall(r"(?!-\s)(?:[^\s,\"'\[\]{}]|\{[^}]*\})+", listed[1] if listed else "")
    expanded = [each for glob in globs for each in _without_braces(glob)]
    return "**" in expanded or any(map(GitIgnoreSpec.from_lines(expanded).match_file, paths))


def _without_braces(glob: str) -> list[str]:
    group = re.search(r"\{([^}]*)\}", glob)
    return [glob.replace(group[0], each) for each in group[1].split(",")] if group else [glob]


def _imported(tree: Tree, path: str) -> Iterator[str]:
    for name in _IMPORT.findall(tree.text(tree.resolved(path))):
        yield posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
