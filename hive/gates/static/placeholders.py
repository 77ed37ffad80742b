"""Code that stands where logic should be."""

import ast
import re
from collections.abc import Iterator

from hive.gates.static.findings import Finding
from hive.gates.static.python import Function, functions, parse
from hive.i18n import english
from hive.recipes.recipe import ASIDE
from hive.repo.symbols import syntax_tree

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
# A whole comment that can only mean "I have left this out": it is set off by dots or brackets.
_OMISSION = re.compile(
    r"(?i)(#|//|/\*) *(\.\.\.|…|\()[ (]*(the )?"
    r"((rest|remainder)( of (the |your )?(\w+ )?(code|file|function|class|implementation))?"
    r"( (is |remains? |stays? )?(unchanged|(the )?same|as before|omitted))?(?<!rest)"
    r"|(existing|previous|unchanged) (code|functions|methods)( here| unchanged)?)[ .…)*/]*"
)
_SCAFFOLDS_MARK = "// The page is yet to be implemented."
# By custom these are called from outside, and may have nothing to do.
_HOOK = re.compile(
    r"(?i)_|(on|pre|post|before|after|when|pytest|handle)_|.*(hook|callback|handler|no_?op|nothing|ignore|dummy|null)"
    r"|set_?up|tear_?down|clean_?up|(up|down)(grade|$)|(for|back)wards?|rollback|revert|reverse_|(un)?register"
)
# A to-do application speaks of its TODO list without owing anything.
_TODO = re.compile(
    r"^\W*(TODO|FIXME|XXX(?![-./]\w))\b(?!\s+(lists?|items?|apps?|files?|entr|manager|store|CLI))"
)
_COMMENT = re.compile(r"(?:^|\s)(?://|#|/\*|<!--)(.*)")
_THROWN = re.compile(
    r"""throw new Error\(\s*["'`](not (yet )?implemented|todo)|\b(todo|unimplemented)!\(""", re.I
)
_PROSE = (".md", ".mdx", ".adoc", ".rst", ".txt", ".csv", ".json", ".lock")


def placeholders(path: str, text: str, project_source: str = "") -> Iterator[Finding]:
    """Each placeholder in a file. `project_source` shows how its functions are used or overridden."""
    if path.endswith(_PROSE):
        return
    is_product = not ASIDE.search(path)  # an example or a template may well leave things out
    for comment, stands_alone in _comments(path, text):
        is_omission = stands_alone and bool(_OMISSION.fullmatch(comment) or comment == _SCAFFOLDS_MARK)
        if is_omission and is_product:
            message = english(
                "{path}: the comment {comment!r} stands in for code", path=path, comment=comment[:80]
            )
            yield Finding(message, is_certain=True)
        elif is_omission or _ELISION.search(comment) or _TODO.search(comment):
            yield _may_stand_in(path, comment)
    if not path.endswith(".py"):
        yield from (_may_stand_in(path, found[0]) for found in _THROWN.finditer(text))
    elif module := parse(text):
        if any(_is_ellipsis(node) for node in module.body):
            yield _may_stand_in(path, "...")
        source = f"{text}\n{project_source}"
        for function, owner in functions(module):
            if _is_stub(function, owner, source):
                name = f"{owner.name}.{function.name}" if owner else function.name
                yield Finding(
                    english("{path}: {name}() has no body", path=path, name=name),
                    is_product and not owner and _is_abandoned(function, text, source),
                )


def _may_stand_in(path: str, code: str) -> Finding:
    return Finding(english("{path}: {code!r} may stand in for code", path=path, code=code[:80]))


def _comments(path: str, text: str) -> Iterator[tuple[str, bool]]:
    """Each line of comment, and whether it is known to be a whole comment on a line of its own."""
    source = text.encode()
    if (root := syntax_tree(path, source)) is None:
        found = (_COMMENT.search(line[:1000]) for line in text.splitlines())
        yield from ((each[1].strip(), False) for each in found if each)
        return
    pending = [root]
    while pending:
        if "comment" not in (node := pending.pop()).type:
            pending += reversed(node.named_children)
            continue
        lines = source[node.start_byte : node.end_byte].decode(errors="replace").splitlines()
        before = source[source.rfind(b"\n", 0, node.start_byte) + 1 : node.start_byte]
        yield from ((line.strip()[:1000], len(lines) == 1 and not before.strip()) for line in lines)


def _is_abandoned(function: Function, text: str, source: str) -> bool:
    """It is given values and drops them, with no word of why, and is no hook or callback."""
    lines = text.split("\n")[max(function.lineno - 2, 0) : function.end_lineno]
    return (
        any(not each.arg.startswith("_") for each in (*function.args.posonlyargs, *function.args.args))
        and all(isinstance(node, ast.Pass) or _is_ellipsis(node) for node in function.body)
        and not (function.decorator_list or _HOOK.match(function.name))
        and not (function.returns and ast.unparse(function.returns) == "None")
        and not any("#" in line and not _TODO.search(line.partition("#")[2]) for line in lines)
        and not re.search(rf"\b{function.name}\b(?!\()", source)
    )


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
