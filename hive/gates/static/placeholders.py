"""Code that stands where logic should be."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress

from hive.gates.static.python import Function, functions, parse
from hive.i18n import english

_ELISION = re.compile(
    r"^\W*(the )?(rest|remainder) of (the |your )?(\w+ )?(code|file|function|class|implementation|logic|methods?)"
    r"(\W*$|.*\b(unchanged|same|here|omitted|as before))"
    r"|\brest (is |remains? )?(unchanged|the same)|\.\.\. ?\(?(existing|previous|other|same|unchanged)\b"
    r"|\b(existing|previous|other) (code|functions|methods) (here|unchanged|remains?)"
    r"|\b(your|add|insert) (\w+ )?(code|logic|implementation|solution) (goes )?here"
    r"|\b(code|logic|implementation) goes here|\bto be implemented|\bnot (yet )?implemented( yet)?\W*$"
    r"|其余.{0,6}不变|待实现",
    re.IGNORECASE,
)
# A to-do application speaks of its TODO list without owing anything.
_TODO = re.compile(r"^\W*(TODO|FIXME|XXX)\b(?!\s+(lists?|items?|apps?|files?|entr|manager|store|CLI))")
_COMMENT = re.compile(r"(?:^|\s)(?://|#|/\*|<!--)(.*)")
_THROWN = re.compile(
    r"""throw new Error\(\s*["'`](not (yet )?implemented|todo)|\b(todo|unimplemented)!\(""", re.I
)
_PROSE = (".md", ".rst", ".txt", ".csv", ".json", ".lock")


def placeholders(path: str, text: str, project_source: str = "") -> Iterator[str]:
    """Each placeholder in a file. `project_source` shows which methods a subclass provides."""
    if path.endswith(_PROSE):
        return
    for comment in _comments(path, text):
        if _ELISION.search(comment) or _TODO.search(comment):
            yield english(
                "{path}: the comment {comment!r} stands in for code", path=path, comment=comment.strip()[:80]
            )
    if not path.endswith(".py"):
        yield from (
            english("{path}: {code!r} stands in for code", path=path, code=found[0])
            for found in _THROWN.finditer(text)
        )
    elif module := parse(text):
        if any(_is_ellipsis(node) for node in module.body):
            yield english("{path}: {code!r} stands in for code", path=path, code="...")
        for function, owner in functions(module):
            if _is_stub(function, owner, f"{text}\n{project_source}"):
                yield english("{path}: {name}() has no body", path=path, name=function.name)


def _comments(path: str, text: str) -> Iterator[str]:
    if not path.endswith(".py"):
        yield from (found[1] for line in text.splitlines() if (found := _COMMENT.search(line[:1000])))
        return
    with suppress(tokenize.TokenError, SyntaxError):
        tokens = tokenize.generate_tokens(io.StringIO(text).readline)
        yield from (token.string[:1000] for token in tokens if token.type == tokenize.COMMENT)


def _is_ellipsis(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and node.value.value is ...


def _is_stub(function: Function, owner: ast.ClassDef | None, source: str) -> bool:
    body = [
        node
        for node in function.body
        if not isinstance(node, ast.Pass)
        and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    ]
    refuses = len(body) == 1 and isinstance(body[0], ast.Raise) and "NotImplemented" in ast.unparse(body[0])
    if body and not refuses:
        return False
    decorators = " ".join(map(ast.unparse, function.decorator_list))
    if re.search(r"abstract|overload|singledispatch|group|callback|hookspec", decorators):
        return False
    if owner is None:
        return True
    bases = " ".join(map(ast.unparse, [*owner.bases, *owner.keywords]))
    is_subclassed = re.search(rf"class \w+\([^)]*\b{owner.name}\b", source)
    if re.search(r"Protocol|ABC", bases) or (is_subclassed and source.count(f"def {function.name}(") > 1):
        return False
    # An empty override silences a base class's hook, and an empty __init__ or __exit__ is complete.
    return refuses or not (owner.bases or function.name.startswith("__"))
