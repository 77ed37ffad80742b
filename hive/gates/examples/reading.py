"""The user's checks, read by code from their own words: `>>>` examples and `$ command` examples."""

import ast
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hive.gates.static.python import NOT_LITERAL, literal, parse

_PYTHON_PROMPT = re.compile(r"^[\s*>-]*?`?>>>\s*(.*)")
_SHELL_PROMPT = re.compile(r"^\s*\$ +([A-Za-z_./].*)")
_CONTINUATION = re.compile(r"^\s*\.\.\.(?: (.*))?$")
_END = re.compile(r"""^\s*(```|~~~|"{3}|'{3}|$)""")
_ARROW = re.compile(r"\s*(?:->|=>|==>|→|➞|#|returns?\b|gives\b)\s*")
_SETUP = re.compile(
    r"(sudo |cd \S+$|git clone|source |\. |(python3? -m )?(uv )?(pip3?|pipx|venv) |npm (i|install|ci|link)\b|uv (sync|tool))"
)
_LONGEST_LINE = 5_000


@dataclass(frozen=True)
class Example:
    source: str
    want: str = ""

    @property
    def is_comparison(self) -> bool:
        module = parse(self.source)
        first = module.body[0] if module and module.body else None
        return isinstance(first, ast.Assert) or (
            isinstance(first, ast.Expr) and isinstance(first.value, ast.Compare)
        )

    @property
    def proves(self) -> bool:
        return bool(self.want) or self.is_comparison


@dataclass(frozen=True)
class UserChecks:
    python: tuple[Example, ...] = ()
    sessions: tuple[tuple[Example, ...], ...] = ()  # each command sees the files that the earlier ones left
    commands: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()  # lines that looked like examples, so that the user can be told
    path: str = ""  # where the `>>>` examples become a test file

    def __bool__(self) -> bool:
        return bool(self.sessions or self.commands or any(example.proves for example in self.python))


def read_checks(texts: Iterable[str], commands: Sequence[str] = (), path: str = "") -> UserChecks:
    python: list[Example] = []
    sessions: list[tuple[Example, ...]] = []
    unread: list[str] = []
    for text in texts:
        earlier = set(python)  # a brief may repeat the idea's examples
        shell = []
        for prompt, source, want in _entries(text):
            if prompt == "$":
                example = None if _SETUP.match(source) else Example(source, want)
            else:
                example = _python_example(source, want)
            if example is None:
                unread.append(f"{prompt} {source}")
            elif prompt == "$":
                shell.append(example)
            elif example not in earlier or not example.proves:
                python.append(example)
        if shell and not any(set(shell) <= set(session) for session in sessions):
            sessions.append(tuple(shell))
    return UserChecks(tuple(python), tuple(sessions), tuple(commands), tuple(unread), path)


def _entries(text: str) -> Iterator[tuple[str, str, str]]:
    lines = [part for line in text.splitlines() for part in _split_inline(line)]
    position = 0
    while position < len(lines):
        python, shell = _PYTHON_PROMPT.match(lines[position]), _SHELL_PROMPT.match(lines[position])
        position += 1
        if not (found := python or shell):
            continue
        source = found[1].rstrip()
        while python and position < len(lines) and (more := _CONTINUATION.match(lines[position])):
            source += "\n" + (more[1] or "")
            position += 1
        first = position
        while position < len(lines) and not any(
            rule.match(lines[position]) for rule in (_END, _PYTHON_PROMPT, _SHELL_PROMPT)
        ):
            position += 1
        yield ">>>" if python else "$", source, textwrap.dedent("\n".join(lines[first:position])).rstrip()


def _split_inline(line: str) -> list[str]:
    """An idea typed on one line holds its examples mid-sentence, and a docstring may end on an example."""
    if line.rstrip().endswith('"""') and line.count('"""') == 1 and line.strip() != '"""':
        return [*_split_inline(line.rstrip()[:-3]), ""]
    return re.split(r"(?<=[\s:`(])(?=>>> *[A-Za-z_])", line) if not _SHELL_PROMPT.match(line) else [line]


def _python_example(source: str, want: str) -> Example | None:
    if len(source) > _LONGEST_LINE:
        return Example(source, want) if parse(source) else None
    if "#" not in source and parse(source):
        example = Example(source)
        # What follows a statement, or a comparison that is its own verdict, is prose.
        is_expression = (module := parse(source)) and module.body and isinstance(module.body[-1], ast.Expr)
        if not is_expression or (example.is_comparison and _value_in(want) not in ("True", "False")):
            return example
        return Example(source, _value_in(want) or want)
    for end in (found.end() for found in re.finditer(r"[)\]]", source)):
        call, rest = source[:end], source[end:].strip("` ")
        arrow = _ARROW.match(rest)
        if parse(call) and (value := _value_in(want) or _leading_value(rest[arrow.end() if arrow else 0 :])):
            return Example(call, value)
        if (
            parse(call)
            and (compared := re.match(r"==\s*(.*)", rest))
            and (value := _leading_value(compared[1]))
        ):
            return Example(call, value)
    return Example(source, want) if parse(source) else None


def _value_in(want: str) -> str:
    """The literal that the expected text starts with, without any prose that follows it."""
    lines = want.splitlines()[:200]
    for count in range(len(lines), 0, -1):
        candidate = "\n".join(lines[:count]).strip()
        prose_follows = count == len(lines) or len(lines[count].split()) >= 3
        if prose_follows and literal(candidate) is not NOT_LITERAL:
            return candidate
    return ""


def _leading_value(text: str) -> str:
    ends = [found.start() for found in re.finditer(r"[\s.,;`)]|$", text[:500])]
    for candidate in (text[:end].strip().rstrip(",.") for end in reversed(ends)):
        if candidate and literal(candidate) is not NOT_LITERAL:
            return candidate
    return ""


def same_output(got: str, want: str) -> bool:
    """Equal line by line, apart from the spaces around each. `...` stands for any text."""

    def squeezed(text: str) -> str:
        return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())

    first, *others = squeezed(want).split("...")
    rest = squeezed(got)
    if not others or not rest.startswith(first):
        return rest == first and not others
    rest = rest[len(first) :]
    for part in others[:-1]:
        _, found, rest = rest.partition(part) if part else ("", "-", rest)
        if not found:
            return False
    return rest.endswith(others[-1])
