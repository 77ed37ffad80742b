"""Reading a file of a tree by range."""

from hive.limits import FILE_BYTES
from hive.repo.content import sizes
from hive.repo.paths import Hidden, nothing_hidden, shown
from hive.tools.base import ToolError
from hive.tools.explore.locating import cleaned, readable_file
from hive.tools.file.toolkit import PAGE_CHARS
from hive.workspace.trees import Tree


def read_lines(
    tree: Tree, path: str, offset: int = 0, limit: int = 500, *, hidden: Hidden = nothing_hidden
) -> str:
    """What file_read would give in a checkout."""
    if offset < 0 or limit < 1:
        raise ToolError("offset must be 0 or more, and limit 1 or more.")
    name = readable_file(tree, cleaned(tree, path), hidden)
    if (size := sizes(tree, [name])[name]) > FILE_BYTES:
        raise ToolError(f"{shown(name)} has {size} bytes. The limit is {FILE_BYTES}.")
    text = tree.text(name)
    if "\0" in text:
        raise ToolError(f"{shown(name)} is binary, or not UTF-8 text.")
    if not text:
        return "(empty file)"
    lines = lines_of(text)
    if offset >= len(lines):
        raise ToolError(f"{shown(name)} has only {len(lines)} lines.")
    page = "\n".join(lines[offset : offset + limit]) + "\n"
    if len(page) > PAGE_CHARS:
        whole_lines = page[: page.rfind("\n", 0, PAGE_CHARS) + 1]
        page = whole_lines or f"{page[:PAGE_CHARS]} [… the rest of this line is left out]\n"
    end = offset + page.count("\n")
    if end < len(lines):
        return f"{page}[Lines {offset + 1}-{end} of {len(lines)}. Go on with offset={end}.]"
    return page if text.endswith("\n") else page.removesuffix("\n")


def lines_of(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")
