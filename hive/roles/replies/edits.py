"""Applying a plain reply to a tree: its moves, its deletions, and its blocks of whole files or edits."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pathspec import GitIgnoreSpec

from hive import limits
from hive.i18n import english
from hive.repo.editor import EditError, Editor, with_contents
from hive.repo.symbols import symbols_of
from hive.roles.replies.files import Block, prose, read_files
from hive.workspace.paths import UnsafePath, clean_relative
from hive.workspace.trees import Tree, folders_of

_COMMAND = re.compile(r"^(?:DELETE `?([^`\n]+?)`?|MOVE `?([^`\n]+?)`? -> `?([^`\n]+?)`?) *$", re.MULTILINE)
_EDIT = re.compile(r"^<{5,9} SEARCH *\n(.*?)^>{5,9} REPLACE *$", re.MULTILINE | re.DOTALL)
_DIVIDER = re.compile(r"^={5,9} *\n", re.MULTILINE)


@dataclass
class PlainReply:
    tree: Tree
    editor: Editor
    planned: Sequence[str]
    generated: Sequence[str]
    renamed: Mapping[str, str] = field(
        default_factory=dict
    )  # where a file goes that the reply gives under another path
    trusts_guesses: bool = False  # the caller checks a block that has no label
    refusals: list[str] = field(default_factory=list)
    unfinished: dict[str, str] = field(default_factory=dict)  # the blocks that the reply ended in
    _contents: dict[str, bytes] = field(default_factory=dict)

    def apply(self, text: str, *, cut_off: bool) -> Tree:
        for deleted, source, target in _COMMAND.findall(prose(text)):
            try:
                self._move(deleted or source, target)
            except UnsafePath as error:
                self.refusals.append(english("{path} was not saved: {why}", path=target[:200], why=error))
        blocks = read_files(text, self.planned, self.tree.entries)
        if len(blocks) > limits.CHANGED_FILES:
            self.refusals.append(
                english("The reply holds more than {count} files.", count=limits.CHANGED_FILES)
            )
            return self.tree
        for block in blocks:
            try:
                self._save(block, cut_off)
            except (UnsafePath, EditError) as error:
                self.refusals.append(english("{path} was not saved: {why}", path=block.path[:200], why=error))
        return with_contents(self.tree, self._contents)

    def _move(self, source: str, target: str) -> None:
        """With no target, it is deleted. A line such as "DELETE /items" names no file, and is prose."""
        if source in self.tree:
            if target and ((target := writable_path(self.tree, target)) in self.tree):
                raise UnsafePath(english("it exists already"))
            self.tree = self.tree.overlay(
                {source: None} | ({target: self.tree.entries[source]} if target else {})
            )

    def _save(self, block: Block, cut_off: bool) -> None:
        path = writable_path(self.tree, self.renamed.get(block.path, block.path))
        if not block.closed and cut_off:
            self.unfinished[path] = block.text
            raise EditError(english("the reply was cut off inside it; send less at a time"))
        if path in folders_of(self._contents) or folders_of([path]) & self._contents.keys():
            raise EditError(english("one path cannot be both a file and a folder"))
        is_kept = path in self.planned or path in self.tree
        if not is_kept and GitIgnoreSpec.from_lines(self.generated).match_file(path):
            return
        data = self._contents.get(path, self.tree.content(path))
        if re.match(r"\s*<{5,9} SEARCH *\n", block.text):
            self._contents[path] = edited(self.editor, path, data or b"", block.text)
        elif re.search(r"(?m)^<{5,9} SEARCH *$", block.text) and b"<<< SEARCH" not in (data or b"<<< SEARCH"):
            raise EditError(english("a block holds the whole file or only edits, not both"))
        elif data and b"\0" in data:
            raise EditError(english("it is binary, or text in UTF-16, and cannot be edited as text"))
        # A guess, or a second block for one file, may be a snippet that only shows how to use it.
        elif ((block.is_labelled or self.trusts_guesses) and path not in self._contents) or _resembles(
            path, data, block.text
        ):
            self._contents[path] = self.editor.rewritten(data, block.text, from_block=True)


def writable_path(tree: Tree, path: str) -> str:
    """Where a write to this path lands. Raises UnsafePath."""
    name = path if path in tree else clean_relative(path)
    if (target := tree.resolved(name)) != name:
        if target.startswith(("/", "..")):
            raise UnsafePath(
                english("The path {path!r} follows a link that does not end inside the project.", path=path)
            )
        name = target if target in tree else clean_relative(target)
    parents = folders_of([name])
    if inside := {name, *parents} & tree.submodules.keys():
        raise UnsafePath(
            english(
                "{path} is in the submodule {name}, which is another repository.", path=name, name=min(inside)
            )
        )
    if name in tree.folders or any(parent in tree for parent in parents):
        raise UnsafePath(english("one path cannot be both a file and a folder"))
    return name


def edited(editor: Editor, path: str, data: bytes, block: str) -> bytes:
    """The file after a block's SEARCH/REPLACE edits."""
    edits = _EDIT.findall(block)
    if len(edits) != len(re.findall(r"(?m)^<{5,9} SEARCH *$", block)) or not all(map(_DIVIDER.search, edits)):
        raise EditError(english("an edit lacks its ======= or >>>>>>> REPLACE line"))
    for edit in edits:
        readings, view = list(_readings(edit)), f"\n{editor.view(path, data)}\n"
        # A heading's underline looks like the divider. It is text for as long as the file goes on with it.
        old, new = next((each for each in reversed(readings) if f"\n{each[0]}" in view), readings[0])
        data = editor.replaced(path, data, old, new, whole_lines=True)
    return data


def _readings(edit: str) -> Iterator[tuple[str, str]]:
    dividers = list(_DIVIDER.finditer(edit))
    usual = [each for each in dividers if each[0].strip() == "=" * 7]
    return ((edit[: each.start()], edit[each.end() :]) for each in usual or dividers)


def _resembles(path: str, data: bytes | None, text: str) -> bool:
    """Whether the text can be another version of the file."""
    old = (data or b"").decode(errors="replace")
    names = {symbol.name for symbol in symbols_of(path, old) if not symbol.depth}
    if names and names <= {symbol.name for symbol in symbols_of(path, text)}:
        return True
    lines = {line.strip() for line in old.splitlines()} - {""}
    return 2 * len(lines & {line.strip() for line in text.splitlines()}) >= len(lines)
