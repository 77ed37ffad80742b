"""What of a file is worth reading."""

import re
from collections.abc import Iterable, Iterator

from hive.limits import FILE_BYTES
from hive.repo.notebooks import is_notebook, notebook_view
from hive.repo.paths import suffix_of
from hive.workspace.git import git
from hive.workspace.trees import Tree

MOST_CHARACTERS = 1_000_000
LONGEST_MEAN_LINE = 300
TOO_LARGE = f"over {MOST_CHARACTERS:,} characters"
_BATCH_BYTES = 16_000_000
_BINARY = re.compile(
    r"\.(png|jpe?g|gif|ico|webp|pdf|zip|gz|xz|jar|whl|mo|woff2?|ttf|otf|mp[34]|so|dll|exe|class|wasm|pyc)$",
    re.IGNORECASE,
)
_GENERATED_NAME = re.compile(r"(\.(lock|map|svg|min\.js|min\.css)|-lock\.(json|yaml)|(^|/)go\.sum)$")
_GENERATED_MARK = re.compile(
    r"^[ \t]*(?://|#|/?\*|<!--).{0,80}(?:@generated\b|(?i:generated\b.{0,120}do not edit))", re.MULTILINE
)
_PROSE = ("md", "mdx", "rst", "txt", "adoc", "ipynb")


def is_file(tree: Tree, path: str) -> bool:
    """Not a link, and not a submodule."""
    return tree.entries.get(path, "").startswith("100")


def blob_of(tree: Tree, path: str) -> str:
    return tree.entries[path].partition(" ")[2]


def sizes(tree: Tree, paths: list[str]) -> dict[str, int]:
    if not paths:
        return {}
    wanted = "".join(f"{blob_of(tree, path)}\n" for path in paths).encode()
    listed = git(tree.store.folder, "cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=wanted)
    return dict(zip(paths, map(int, listed.split()), strict=True))


def sources(tree: Tree, paths: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Files' texts in the order given, a notebook as its cells. None stands for one too large to load."""
    batch: list[str] = []
    held = 0
    for path, size in sizes(tree, [path for path in paths if is_file(tree, path)]).items():
        if held + size > _BATCH_BYTES or size > FILE_BYTES:
            yield from _read(tree, batch)
            batch, held = [], 0
        if size > FILE_BYTES:
            yield path, None
        else:
            batch.append(path)
            held += size
    yield from _read(tree, batch)


def _read(tree: Tree, paths: list[str]) -> Iterator[tuple[str, str]]:
    for path, text in tree.texts(paths):
        yield path, notebook_view(text) if is_notebook(path) else text


def skipped_by_name(path: str) -> str:
    return "binary" if _BINARY.search(path) else "generated" if _GENERATED_NAME.search(path) else ""


def skipped_by_text(path: str, text: str) -> str:
    """Why a file is not indexed, or ""."""
    if "\0" in text:
        return "binary"
    if len(text) > MOST_CHARACTERS:
        return TOO_LARGE
    if len(text) > LONGEST_MEAN_LINE * (text.count("\n") + 10) and suffix_of(path) not in _PROSE:
        return f"minified, with lines of over {LONGEST_MEAN_LINE} characters on average"
    return "generated" if _GENERATED_MARK.search(text[:1500]) else ""
