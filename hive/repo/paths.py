"""File names: how they are shown, what they say of a file, and which of them a text names."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Literal

Hidden = Callable[[str], bool]
Purpose = Literal["source", "config", "test", "example", "docs", "changelog", "vendored"]

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_TOKEN = re.compile(r"[^\s`'\"()\[\]{}<>,;:!?*=|#，。：；、（）“”]+")
_PURPOSES: dict[Purpose, re.Pattern[str]] = {
    "vendored": re.compile(r"(^|/)(node_modules|_?vendor(ed)?|third[_-]?party|dist|site-packages|\.yarn)/"),
    "changelog": re.compile(
        r"(^|/)(change(log|s)|history|news|release[-_]?notes)([^/]*\.(md|rst|txt)$|$|\.d/)|(^|/)\.changeset/",
        re.IGNORECASE,
    ),
    "test": re.compile(
        r"(^|/)(tests?|__tests__|specs?|testdata|fixtures|e2e|__snapshots__|[^/]+[-_]tests)/"
        r"|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$|[._-](test|spec)\.\w+$|[a-z]Tests?\.\w+$"
    ),
    "docs": re.compile(
        r"^docs?/|(?<!requirements)(?<!CMakeLists)\.(mdx?|rst|txt|adoc|po)$|(^|/)(LICEN[CS]E|COPYING|README)[-A-Z]*$"
    ),
    # Not deeper, where "example" is as likely part of a package's name.
    "example": re.compile(r"^([^/]+/)?(examples?|samples?|demos?|bench(es|marks?)?)/"),
    "config": re.compile(r"\.(json|ya?ml|toml|ini|cfg|xml|csv|properties|lock|txt)$|(^|/)\.[^/]*$"),
}


def nothing_hidden(path: str) -> bool:
    return False


def shown(path: str) -> str:
    """A name fit for a prompt. Bytes that are not UTF-8, and control characters, become escapes."""
    return _UNPRINTABLE.sub(_escape, path)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code & 0xFF:02x}" if code < 0x80 or 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


def real_name(name: str, paths: Iterable[str]) -> str:
    """Undo `shown` for one of these paths."""
    return next((path for path in paths if shown(path) == name), name) if "\\" in name else name


def suffix_of(path: str) -> str:
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


@lru_cache(maxsize=100_000)  # every search and every map asks it of the same paths
def purpose_of(path: str) -> Purpose:
    return next((purpose for purpose, pattern in _PURPOSES.items() if pattern.search(path)), "source")


def named_in(text: str, paths: Iterable[str]) -> list[str]:
    """The files that a text names by a whole token: a path, a traceback's longer one, or the end of only one."""
    tokens = {token.rstrip(".").replace("\\", "/").removeprefix("./") for token in _TOKEN.findall(text)}
    by_name: dict[str, list[str]] = {}
    named = []
    for path in paths:
        by_name.setdefault(path.rpartition("/")[2], []).append(path)
        if not _TOKEN.fullmatch(path) and path in text:
            named += [path] if re.search(rf"(?<![\w./-]){re.escape(path)}(?![\w/-]|\.\w)", text) else []
    for token in tokens:
        alike = by_name.get(token.rpartition("/")[2], [])
        # A bare word is a word, though some folder may hold a script called `build`.
        if token in alike and not (token.isalpha() and token.islower()):
            named.append(token)
        elif "/" in token or "." in token:
            longer = [path for path in alike if path.endswith(f"/{token}")]
            shorter = [
                path for path in alike if token.endswith(f"/{path}") and ("/" in path or token[0] == "/")
            ]
            named += longer if len(longer) == 1 else sorted(shorter, key=len)[-1:]
    return sorted(set(named))
