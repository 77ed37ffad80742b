"""Files delivered in a plain reply: a line with the path, then a fenced block."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from hive.repo.languages import BY_SUFFIX
from hive.repo.paths import suffix_of
from hive.roles.replies.objects import without_reasoning

_FENCE = re.compile(r"^([ \t]*)(`{3,}+|~{3,}+)[ \t]*+([^`]*)$")
_LABEL = re.compile(
    r"^(?:[#>*+-]+|\d+[.)]|//)?\s*(?:\**(?:new |updated? )?(?:file ?name|file|path|文件)\**\s*[:：]?\s)?",
    re.I,
)
_PATH = re.compile(
    r"[\w@~./\\:+\[\]-]*(?:\w\.[A-Za-z]\w{0,9}|(?<![\w.])\.[a-z][\w.-]+|[A-Z][a-z]+file|LICENSE|CHANGE(?:LOG|S)|README|NEWS)"
)
_DEFINITION = re.compile(
    r"^(?:async |export |pub )*(?:def|class|function|fn|const|import|from)\b", re.MULTILINE
)
_SHOWN_NOT_SAVED = {
    "bash",
    "sh",
    "shell",
    "console",
    "zsh",
    "text",
    "txt",
    "output",
    "plaintext",
    "pycon",
    "diff",
}
_PROSE_SUFFIXES = (".md", ".markdown", ".rst")


@dataclass(frozen=True)
class Block:
    path: str
    text: str
    closed: bool = True  # False where the reply ended inside the block
    language: str = ""
    is_labelled: bool = True  # False where its path is only a guess
    lines: range = range(0)  # of the reply, with its label and fences


def read_files(reply: str, expected: Sequence[str], known: Container[str] = ()) -> list[Block]:
    """The blocks that are files. Paths are as the model wrote them, and still have to be checked.

    A line that holds only one of the `known` paths is a label, however little that looks like a path.
    """
    lines = _lines(reply)
    blocks = list(_blocks(lines, expected, known))
    if not blocks and len(expected) == 1 and _DEFINITION.match(bare := "\n".join(lines).strip()):
        blocks = [Block("", f"{bare}\n", lines=range(len(lines)))]
    named = [block for block in blocks if block.path]
    missing = [path for path in expected if all(block.path != path for block in named)]
    if len(missing) == 1 and (len(expected) == 1 or not named):
        # The one block that defines most is the file. The others show how to use it.
        fitting = [block for block in blocks if not block.path and _fits(block.language, missing[0])]
        if best := max(fitting, key=lambda block: (_weight(block.text), block.closed), default=None):
            named.append(replace(best, path=missing[0], is_labelled=False))
    return named


def prose(reply: str) -> str:
    """What is said outside the blocks."""
    lines = _lines(reply)
    inside = {number for block in _blocks(lines, (), ()) for number in block.lines}
    return "\n".join(line for number, line in enumerate(lines) if number not in inside and line.strip())


def _lines(reply: str) -> list[str]:
    return without_reasoning(reply).replace("\r\n", "\n").rstrip().split("\n")


def _weight(text: str) -> tuple[bool, int]:
    is_test = bool(re.search(r"^\s*(def test|assert )", text, re.MULTILINE))
    defines = len(re.findall(r"^(?:async |export |pub )*(?:def|class|function|fn)\b", text, re.MULTILINE))
    return bool(defines) and not is_test, defines


def _blocks(lines: list[str], expected: Sequence[str], known: Container[str]) -> Iterator[Block]:
    position, heading, heading_at = 0, "", 0
    while position < len(lines):
        if not (opening := _FENCE.match(lines[position])):
            heading, heading_at = (
                (lines[position].strip(), position) if lines[position].strip() else (heading, heading_at)
            )
            position += 1
            continue
        indent, info = opening[1], opening[3].strip()
        language = re.split(r"[\s:]", info.lower())[0]
        first_line = lines[position + 1] if position + 1 < len(lines) else ""
        label = _label(heading, info, first_line, expected, known)
        is_shown = (
            language in _SHOWN_NOT_SAVED - {"text", "txt", "plaintext"} and suffix_of(label) in BY_SUFFIX
        )
        path = "" if is_shown else label or _mentioned(heading, language, expected)
        end = _closing(
            lines,
            position,
            expected,
            is_prose=path.endswith(_PROSE_SUFFIXES) or language in ("md", "markdown"),
        )
        body = [line.removeprefix(indent) for line in lines[position + 1 : end]]
        if body and path and _named(first_line) == path and not first_line.startswith(("#", "/")):
            body = body[1:]  # the path was put inside the block
        taken = range(heading_at if heading and _named(heading) else position, end + 1)
        yield Block(
            path, "\n".join(body) + "\n" if body else "", end < len(lines), language, bool(label), taken
        )
        position, heading = end + 1, ""


def _closing(lines: list[str], start: int, expected: Sequence[str], *, is_prose: bool) -> int:
    """The line that closes the block. A README has blocks of its own inside, often with equal fences."""
    opening = _FENCE.match(lines[start])
    assert opening
    depth, last_bare, previous, in_edit = 0, None, "", False
    for position in range(start + 1, len(lines)):
        in_edit = lines[position].endswith("<< SEARCH") or (in_edit and not previous.endswith(">> REPLACE"))
        fence = None if in_edit else _FENCE.match(lines[position])
        if fence and previous.endswith(">> REPLACE") and not fence[3].strip():
            return position
        if fence and fence[2].startswith(opening[2]) and len(fence[1]) <= len(opening[1]):
            if (
                is_prose
                and last_bare is not None
                and not depth
                and (_named(previous) or previous in expected)
            ):
                return last_bare  # the next file begins
            if fence[3].strip():
                if last_bare is not None and not depth % 2:
                    return last_bare
                depth += 1
            elif depth:
                depth -= 1
                last_bare = None if last_bare is not None and not depth else last_bare
            elif is_prose and len(opening[2]) == 3 and last_bare is None:
                last_bare = position  # the end, unless another bare fence pairs with it
            elif last_bare is not None:
                last_bare = None
            else:
                return position
        previous = lines[position].strip() or previous
    return len(lines) if last_bare is None else last_bare


def _named(line: str) -> str:
    """The path, if the line is no more than a decorated path."""
    bare = re.sub(r"\s+\([^()]*\)[\s:*]*$", "", _LABEL.sub("", line.strip()[:300])).strip(" *`\"':：")
    return bare if _PATH.fullmatch(bare) and "://" not in bare else ""


def _label(heading: str, info: str, first_line: str, expected: Sequence[str], known: Container[str]) -> str:
    in_info, bare = _named(re.split(r"[\s:=]", info)[-1]) if info else "", heading.strip(" *`#:")
    is_script = first_line.startswith("#!") and re.fullmatch(r"[\w.-]+(/[\w.-]+)+", bare)
    if path := (bare if bare in expected or bare in known or is_script else "") or _named(heading) or in_info:
        return path if path in known else _as_planned(path, expected)
    planned = _as_planned(_named(first_line), expected)
    return planned if planned in expected else ""


def _mentioned(heading: str, language: str, expected: Sequence[str]) -> str:
    mentioned = [path for path in expected if re.search(rf"(?<![\w/]){re.escape(path)}(?!\w)", heading)]
    is_usage = re.search(r"\b(run|use|using|usage|import|test|call|output|example)\b", heading, re.IGNORECASE)
    return mentioned[0] if len(mentioned) == 1 and not is_usage and _fits(language, mentioned[0]) else ""


def _as_planned(path: str, expected: Sequence[str]) -> str:
    path = path.removeprefix("./")
    same_name = [planned for planned in expected if PurePosixPath(planned).name == path]
    return same_name[0] if len(same_name) == 1 and path not in expected else path


def _fits(language: str, path: str) -> bool:
    if path.endswith(_PROSE_SUFFIXES):
        return language in ("md", "markdown", "rst")
    if path.endswith(".py"):
        return language in ("", "py", "python", "python3")
    return language not in _SHOWN_NOT_SAVED or path.endswith((".sh", ".txt"))
