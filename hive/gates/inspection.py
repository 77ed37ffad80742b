"""The gates that only read the code."""

from collections.abc import Collection, Iterable, Iterator

from hive.gates.cheating import cheats, expected_answers
from hive.gates.examples import UserChecks
from hive.gates.placeholders import placeholders
from hive.gates.python import syntax_error
from hive.i18n import english
from hive.recipes.recipe import Recipe
from hive.storage.records import Failure
from hive.workspace.trees import Tree

_LARGE_FILE_LINES = 300


def inspect(
    tree: Tree,
    before: Tree,
    recipe: Recipe,
    checks: UserChecks,
    *,
    words: str,
    tests: str = "",
    unfinished: Collection[str] = (),
) -> Failure | None:
    """Judge what changed since `before`. A later task completes the `unfinished` files."""
    changed = [path for path, entry in tree.changes_since(before).items() if entry]
    texts = dict(
        tree.texts(path for path in changed if not (recipe.is_test(path) or recipe.is_lock_file(path)))
    )
    old = dict(before.texts(texts))
    python = "\n".join(text for path, text in texts.items() if path.endswith(".py"))
    answers = expected_answers(checks.python, tests)

    def broken(path: str, text: str) -> Iterator[str]:
        if path.endswith(".py") and (error := syntax_error(text)):
            yield f"{path}, {error}"

    def stubs(path: str, text: str) -> Iterator[str]:
        found = placeholders(path, text, python) if path not in unfinished else ()
        yield from (line for line in found if "TODO" not in line or "TODO" not in words)

    def rigged(path: str, text: str) -> Iterable[str]:
        is_code = not path.startswith("tests/") and path.endswith((".py", ".js", ".mjs", ".cjs", ".ts"))
        about_testing = any(phrase in words.lower() for phrase in ("pytest plugin", "junit", "test runner"))
        return cheats(path, text, answers, about_testing) if is_code else ()

    for gate, find in (("syntax", broken), ("placeholders", stubs), ("honesty", rigged)):
        findings = [
            finding
            for path, text in texts.items()
            for known in [set(find(path, old[path])) if path in old else set()]
            for finding in find(path, text)
            if finding not in known
        ]
        if findings:
            return Failure(gate, findings[0], "\n".join(findings[1:20]))
    return None


def gutted(tree: Tree, before: Tree, paths: Iterable[str]) -> Failure | None:
    """A large file sent back whole tends to come back with most of it missing."""
    for path in paths:
        old, new = before.text(path).splitlines(), tree.text(path).splitlines()
        if path in tree and len(old) >= _LARGE_FILE_LINES and len(new) < len(old) // 2:
            summary = english(
                "{path} shrank from {old} to {new} lines. Edit a large file in place.",
                path=path,
                old=len(old),
                new=len(new),
            )
            return Failure("placeholders", summary)
    return None
