"""Deliberate bugs in Python source, made with mutmut's operators."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from hive.settings.install import require_extra
from hive.storage.records import Survivor
from hive.text import one_line

# A message in another letter case is seldom a bug, and a test that said so would be a brittle one.
_TOO_FUSSY = ("string.lower", "string.upper")


@dataclass(frozen=True)
class Mutant:
    """Its text is made only when it is tried, since that takes as long as the file is."""

    file: str
    line: int
    rank: int  # among the mutants of its line
    module: Any
    node: Any
    replacement: Any

    def source(self) -> str:
        return str(self.module.deep_replace(self.node, self.replacement).code)

    def as_survivor(self) -> Survivor:
        old, new = self.module.code.splitlines(), self.source().splitlines()
        edits = [edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
        before, after = old[edits[0][1] : edits[-1][2]], new[edits[0][3] : edits[-1][4]]
        return Survivor(
            self.file, edits[0][1] + 1, one_line(" ".join(before), 300), one_line(" ".join(after), 300)
        )


def require_mutator() -> Any:
    return require_extra("thorough", "mutmut.mutation.mutators")


def mutants_of(path: str, text: str, lines: Collection[int]) -> Iterator[Mutant]:
    """Those that begin on one of these lines, always in the same order."""
    operators = [each for each in require_mutator().mutation_operators if each[1] not in _TOO_FUSSY]
    import libcst
    from libcst.metadata import MetadataWrapper, PositionProvider

    try:
        wrapper = MetadataWrapper(libcst.parse_module(text))
        positions = wrapper.resolve(PositionProvider)
    except (libcst.ParserSyntaxError, RecursionError):
        return
    ranks = Counter[int]()
    for node in _behaviour(wrapper.module):
        if node in positions and (line := positions[node].start.line) in lines:
            for kind, _, operator in operators:
                for replacement in operator(node) if isinstance(node, kind) else ():
                    if not replacement.deep_equals(node):
                        ranks[line] += 1
                        yield Mutant(path, line, ranks[line], wrapper.module, node, replacement)


def _behaviour(module: Any) -> Iterator[Any]:
    """Every node but annotations and docstrings, which no test can tell from any other."""
    import libcst

    pending = [module]
    while pending:
        node = pending.pop()
        is_docstring = isinstance(node, libcst.Expr) and isinstance(node.value, libcst.BaseString)
        if not (is_docstring or isinstance(node, libcst.Annotation)):
            yield node
            pending += reversed(node.children)
