"""The one editor. It works on bytes, changes what an edit names and nothing else, and refuses what is ambiguous.

A model sees a view of a file: decoded, with plain line ends, and with secrets replaced by a mark. Edits are
made to that view. Each line that they leave alone, and each mark that they keep, gets its own bytes back.
"""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from hive.i18n import english
from hive.repo.notebooks import is_notebook, notebook_cells, notebook_view
from hive.settings.secrets import WITHHELD
from hive.text import clip
from hive.workspace.trees import EXECUTABLE, Tree

_ALTERED = re.compile(f"((?:\ufffd|{re.escape(WITHHELD)})+)")


class EditError(ValueError):
    """The message tells a model what to do instead."""


class _Line(NamedTuple):
    view: str
    body: str  # bytes that are not UTF-8 are lone surrogates here
    ending: str


@dataclass(frozen=True)
class Editor:
    redact: Callable[[str], str] = str

    def view(self, path: str, data: bytes) -> str:
        text = self.redact(data.decode("utf-8-sig", "replace")).replace("\r\n", "\n")
        return notebook_view(text) if is_notebook(path) else text

    def replaced(self, path: str, data: bytes, old: str, new: str, *, whole_lines: bool = False) -> bytes:
        """`old` must occur exactly once. In a notebook it may be text of a cell."""
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        if is_notebook(path) and (edited := self._in_a_cell(data, old, new, whole_lines)) is not None:
            return edited
        lines = self._lines(data)
        text = "".join(line.view + "\n" * bool(line.ending) for line in lines)
        # A block of lines always ends with a line break, which the file's last line may lack.
        is_padded = whole_lines and bool(lines) and not lines[-1].ending
        text += "\n" * is_padded
        start = _only_place(text, old, new, whole_lines)
        end = start + len(old)
        first, last = text.count("\n", 0, start), text.count("\n", 0, end)
        before, (after, newline, _) = text[text.rfind("\n", 0, start) + 1 : start], text[end:].partition("\n")
        passage = before + new + after + newline
        if is_padded and last >= len(lines) - 1:
            passage = passage.removesuffix("\n")
        changed = _merged(lines[first : last + 1], passage, lines)
        return _joined(data, [*lines[:first], *changed, *lines[last + 1 :]])

    def rewritten(self, data: bytes | None, text: str, *, from_block: bool = False) -> bytes:
        """A whole file. Text `from_block` ends with a line break whether or not its writer meant one."""
        if not data or b"\0" in data:
            return _restored(text, [], []).encode()
        lines, text = self._lines(data), text.removeprefix("\ufeff").replace("\r\n", "\n")
        is_unbroken = bool(lines) and not lines[-1].ending
        if from_block and is_unbroken and text != "".join(f"{line.view}\n" for line in lines):
            text = text.removesuffix("\n")
        return _joined(data, _merged(lines, text, lines))

    def with_files(self, tree: Tree, files: Mapping[str, str]) -> Tree:
        return with_contents(tree, {path: self.rewritten(tree.content(path), files[path]) for path in files})

    def _lines(self, data: bytes) -> list[_Line]:
        data = data.removeprefix(codecs.BOM_UTF8)
        if b"\0" in data:
            raise EditError(english("it is binary, or text in UTF-16, and cannot be edited as text"))
        bodies = data.decode(errors="surrogateescape").split("\n")
        views = self.redact(data.decode(errors="replace")).split("\n")
        if len(views) != len(bodies):
            raise EditError(english("it holds a secret of several lines, so only a command can edit it"))
        lines = [
            _Line(view.removesuffix("\r"), body.removesuffix("\r"), "\r\n" if body.endswith("\r") else "\n")
            for view, body in zip(views[:-1], bodies, strict=False)
        ]
        return [*lines, _Line(views[-1], bodies[-1], "")] if bodies[-1] else lines

    def _in_a_cell(self, data: bytes, old: str, new: str, whole_lines: bool) -> bytes | None:
        """None unless a cell holds the text. Outputs and metadata keep their bytes."""
        notebook = data.decode(errors="surrogateescape")
        cells = [cell for cell in notebook_cells(notebook) if old in self.redact(cell.source) + "\n"]
        if len(cells) > 1:
            raise EditError(english("that text occurs in more than one cell. Include more lines around it."))
        if not cells:
            return None
        source = self.replaced(
            "", cells[0].source.encode(errors="replace"), old, new, whole_lines=whole_lines
        )
        return cells[0].replaced(notebook, source.decode()).encode(errors="surrogateescape")


def with_contents(tree: Tree, contents: Mapping[str, bytes]) -> Tree:
    """A file keeps its mode, and a new script is executable."""
    scripts = {path: data for path, data in contents.items() if path not in tree and is_script(data)}
    executables = {path: tree.store.store(data, EXECUTABLE) for path, data in scripts.items()}
    return tree.with_files({path: contents[path] for path in contents.keys() - scripts}).overlay(
        dict(executables)
    )


def is_script(data: bytes) -> bool:
    return bool(re.match(rb"#! ?/", data))  # not Rust's #![attribute]


def _only_place(text: str, old: str, new: str, whole_lines: bool) -> int:
    if not old and text:
        raise EditError(english("the text to replace is empty. Give the lines next to the place."))
    pattern = re.compile("^" * whole_lines + re.escape(old), re.MULTILINE)
    if not (first := pattern.search(text)):
        raise EditError(english("the text to replace was not found. {hint}", hint=_hint(text, old, new)))
    if old and (second := pattern.search(text, first.start() + 1)):
        one, other = (text.count("\n", 0, match.start()) + 1 for match in (first, second))
        raise EditError(
            english(
                "the text to replace occurs more than once, first on lines {one} and {other}. Include more lines around it.",
                one=one,
                other=other,
            )
        )
    return first.start()


def _hint(text: str, old: str, new: str) -> str:
    if len(new.strip()) > 10 and new in text:
        return "The new text is already in the file, so this edit may have been made."
    wanted, lines = old.strip("\n").split("\n"), text.split("\n")[:20_000]
    outlines = [line.strip()[:200] for line in lines]
    # The longest line is the likeliest to be unique.
    offset, anchor = max(enumerate(line.strip() for line in wanted), key=lambda pair: len(pair[1]))
    if not (close := get_close_matches(anchor[:200], outlines, n=1)):
        return "Read the file again and copy the passage exactly."
    start = max(outlines.index(close[0]) - offset, 0)
    passage = clip("\n".join(lines[start : start + len(wanted)]), 2000)
    return (
        f"It must match exactly, spaces included. The closest passage starts on line {start + 1}:\n{passage}"
    )


def _merged(old: Sequence[_Line], text: str, file: Sequence[_Line]) -> list[_Line]:
    """`text` in place of the `old` lines of a `file`."""
    views, newline = (
        text.removesuffix("\n").split("\n") if text else [],
        _usual_ending(old) or _usual_ending(file),
    )
    is_legacy = any(_is_undecodable(line.body) for line in file)
    lines: list[_Line] = []
    for same, gone, new in _hunks(old, views):
        lines += same
        passage = "\n".join(new)
        brought = set(re.findall(r"[^\x00-\x7f\ufffd]", passage)) - set("".join(line.view for line in gone))
        if is_legacy and brought:
            raise EditError(
                english("the file is not UTF-8, so add only ASCII to it, and keep each \ufffd as it is")
            )
        bodies = _restored(passage, gone, file).split("\n") if new else []
        endings = [line.ending for line in gone] if len(gone) == len(new) else [""] * len(new)
        lines += map(_Line, new, bodies, endings)
    lines = [line._replace(ending=line.ending or newline or "\n") for line in lines]
    return lines if text.endswith("\n") or not lines else [*lines[:-1], lines[-1]._replace(ending="")]


def _hunks(
    old: Sequence[_Line], views: list[str]
) -> Iterator[tuple[Sequence[_Line], Sequence[_Line], list[str]]]:
    """Lines that stay, or lines that go with the text that takes their place."""
    head = next(
        (at for at, (line, view) in enumerate(zip(old, views, strict=False)) if line.view != view), None
    )
    head = min(len(old), len(views)) if head is None else head
    yield old[:head], (), []
    old, views = old[head:], views[head:]
    matcher = SequenceMatcher(None, [line.view for line in old], views, autojunk=len(old) > 2000)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        yield (old[start:end], (), []) if tag == "equal" else ((), old[start:end], views[new_start:new_end])


def _restored(text: str, replaced: Sequence[_Line], file: Sequence[_Line]) -> str:
    """Each mark gives way to what it stood for: by its place if all are kept, else if there is no doubt."""
    pieces = _ALTERED.split(text)
    if not (marks := pieces[1::2]):
        return text
    near, anywhere = _originals(replaced), _originals(file)
    if marks == [mark for mark, _ in near]:
        pieces[1::2] = [original for _, original in near]
        return "".join(pieces)
    for at, mark in enumerate(marks):
        meant = {original for each, original in near if each == mark}
        meant = meant or {original for each, original in anywhere if each == mark}
        if len(meant) > 1 or (not meant and (anywhere or WITHHELD in mark)):
            raise EditError(
                english("{mark} stands for text that you were not shown. Leave its line as it is.", mark=mark)
            )
        pieces[2 * at + 1] = meant.pop() if meant else mark
    return "".join(pieces)


def _originals(lines: Sequence[_Line]) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    for line in lines:
        pieces = _ALTERED.split(line.view)
        if pieces[1:] and (
            match := re.fullmatch("(.+?)".join(map(re.escape, pieces[::2])), line.body, re.DOTALL)
        ):
            found += zip(pieces[1::2], match.groups(), strict=True)
    return found


def _usual_ending(lines: Sequence[_Line]) -> str:
    endings = [line.ending for line in lines if line.ending]
    return max(("\n", "\r\n"), key=endings.count) if endings else ""


def _is_undecodable(body: str) -> bool:
    return not body.isascii() and bool(re.search("[\udc80-\udcff]", body))


def _joined(old: bytes, lines: Sequence[_Line]) -> bytes:
    mark = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
    return mark + "".join(line.body + line.ending for line in lines).encode(errors="surrogateescape")
