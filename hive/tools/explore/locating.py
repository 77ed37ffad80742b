"""From the path that a model wrote to the files of a tree."""

import difflib
import fnmatch
import posixpath
import re

from hive.repo.paths import Hidden, real_name, shown
from hive.text import one_line
from hive.tools.base import ToolError
from hive.workspace.trees import LINK, SUBMODULE, Tree, folders_of

_LONGEST_PATH, _MOST_LINKS, _MOST_VARIANTS = 1000, 10, 64
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def cleaned(tree: Tree, path: str) -> str:
    """The name as the tree would have it. The root is ""."""
    if path in tree:
        return path
    name = posixpath.normpath(real_name(path, tree.entries).strip() or ".")
    if len(name) > _LONGEST_PATH or "\0" in name:
        raise ToolError("That is not a path.")
    if name.strip("/") and name.partition("/")[0] in ("", ".."):
        raise ToolError(f"{shown(name)} is outside the repository. Give a path from its root.")
    return "" if name == "." else name.strip("/")


def files_at(tree: Tree, name: str) -> list[str]:
    """The files that a cleaned file name, folder or glob stands for."""
    if name in tree:
        return [name]
    prefix = f"{name}/" if name else ""
    files = [path for path in tree.entries if path.startswith(prefix)]
    if not files and set(name) & set("*?[{"):
        # A * also crosses folders, as in git's own globs.
        globs = [each for glob in _variants(name) for each in (glob, glob.replace("**/", ""), f"*/{glob}")]
        matches = re.compile("|".join(map(fnmatch.translate, globs))).match
        files = [path for path in tree.entries if matches(path)]
    if not files and name:
        raise missing(tree, name)
    return files


def _variants(glob: str) -> list[str]:
    globs = [glob]
    while len(globs) < _MOST_VARIANTS and (group := _BRACES.search(globs[0])):
        first = globs.pop(0)
        globs += [first[: group.start()] + each + first[group.end() :] for each in group[1].split(",")]
    return globs


def readable_file(tree: Tree, name: str, hidden: Hidden) -> str:
    """The file behind a cleaned name. A link must not be a way around `hidden`."""
    for _ in range(_MOST_LINKS):
        mode, _, blob = tree.entries.get(name, "").partition(" ")
        if not mode:
            if not name or any(path.startswith(f"{name}/") for path in tree.entries):
                raise ToolError(f"{shown(name) or '.'} is a folder. outline lists its files.")
            raise missing(tree, name)
        if hidden(name):
            raise ToolError(f"{shown(name)} may hold secrets, so its content is not shown.")
        if mode == SUBMODULE:
            raise ToolError(f"{shown(name)} is a submodule, whose files are not here.")
        if mode != LINK:
            return name
        target = tree.store.blob(blob).decode(errors="surrogateescape")
        name = cleaned(tree, posixpath.join(posixpath.dirname(name), target))
    raise ToolError(f"{shown(name)} is a link that leads in a circle.")


def missing(tree: Tree, name: str) -> ToolError:
    by_name: dict[str, list[str]] = {}
    for path in [*tree.entries, *sorted(folders_of(tree.entries))]:
        by_name.setdefault(posixpath.basename(path).lower(), []).append(path)
    alike = difflib.get_close_matches(posixpath.basename(name).lower(), by_name, cutoff=0.7)
    candidates = [path for each in alike for path in by_name[each][:200]]
    close = difflib.get_close_matches(name, candidates, cutoff=0)
    remedy = f"Did you mean {', '.join(map(shown, close))}?" if close else 'outline("") shows what there is.'
    return ToolError(f"Nothing is at {one_line(shown(name), 200)}. {remedy}")
