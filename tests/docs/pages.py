"""The README, the manual and the skill, cut into examples."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md")), "skills/hive/SKILL.md"]
_LAUNCHER = '"${HERMES_SKILL_DIR}/scripts/hive"'
_PREFIX = re.compile(r"([A-Z_]+=\S* )*(uv run (--(extra|with) \S+ |--\S+ )*)?")


@dataclass(frozen=True)
class Example:
    """One command of a shell block, or a whole block in any other language."""

    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def words(self):
        """A command's, without the variables and the `uv run` before it."""
        return shlex.split(self.text[_PREFIX.match(self.text).end() :]) if self.language == "sh" else []

    @property
    def program(self):
        return self.words[0] if self.words else ""

    @property
    def is_for_contributors(self):
        """It runs this repository's tests, scripts or benchmarks."""
        return bool(re.match(r"pytest\b|python (-m benchmarks\.|benchmarks/|scripts/)", " ".join(self.words)))


@cache
def _tokens(page):
    text = (ROOT / page).read_text(encoding="utf-8").replace(_LAUNCHER, "hive")
    return MarkdownIt().enable("table").parse(text)


def examples(*pages):
    for page in pages or PAGES:
        for block in (token for token in _tokens(page) if token.type in ("fence", "code_block")):
            first = block.map[0] + 2
            if block.info in ("sh", "bash", "console"):
                yield from (Example(page, first + at, "sh", text) for at, text in _commands(block.content))
            else:
                yield Example(page, first, block.info, block.content)


def _commands(script):
    """Each command, with the line that it starts on."""
    pending, start = "", 0
    for at, line in enumerate(script.splitlines()):
        start = start if pending else at
        pending += line + "\n"
        if line.endswith("\\"):
            pending = pending[:-2]
            continue
        lexer = shlex.shlex(pending, posix=True, punctuation_chars=";|&")
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # a quotation goes on in the next line
            continue
        pending, commands = "", [[]]
        for word in words:
            if word in (";", "|", "&&", "||"):
                commands.append([])
            else:
                commands[-1].append(word)
        yield from ((start, shlex.join(command)) for command in commands if command)
    assert not pending, f"A quotation is not closed: {pending}"


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def code_spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    return [target for token in _inline(page) if (target := token.attrGet("href") or token.attrGet("src"))]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = _tokens(page)
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
