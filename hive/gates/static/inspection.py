"""The gates that only read the code. `gates/order.py` ranks them."""

from collections.abc import Callable, Iterable, Iterator

from hive.gates.candidate import Candidate
from hive.gates.static.cheating import cheats, expected_answers
from hive.gates.static.placeholders import placeholders
from hive.gates.static.python import syntax_error
from hive.i18n import english
from hive.storage.records import Failure

_LARGE_FILE_LINES = 300
_PROVIDED = ("README.md", ".gitignore", "__init__.py")


def scope(candidate: Candidate) -> Failure | None:
    violations = candidate.submission.work.violations if candidate.submission else []
    return Failure("scope", violations[0], "\n".join(violations[1:10])) if violations else None


def planned_files(candidate: Candidate) -> Failure | None:
    if not (submission := candidate.submission):
        return None
    files, work = submission.task.files, submission.work
    if not (work.changes or work.packages or submission.may_be_empty):
        return Failure(
            "work", english("No file was changed. Write {files}.", files=", ".join(files) or "the code")
        )
    expected = [
        path for path in files if not (path.endswith(_PROVIDED) or candidate.recipe.is_manifest(path))
    ]
    if missing := [path for path in expected if path not in candidate.tree and path not in candidate.before]:
        return Failure("work", english("Planned, but not written: {files}", files=", ".join(missing)))
    return None


def syntax(candidate: Candidate) -> Failure | None:
    def find(path: str, text: str) -> Iterator[str]:
        if path.endswith(".py") and (error := syntax_error(text)):
            yield f"{path}, " + error

    return _new_findings(candidate, "syntax", find)


def stubs(candidate: Candidate) -> Failure | None:
    python = "\n".join(text for path, (_, text) in candidate.changed_code.items() if path.endswith(".py"))

    def find(path: str, text: str) -> Iterator[str]:
        found = placeholders(path, text, python) if path not in candidate.required.unfinished else ()
        yield from (line for line in found if "TODO" not in line or "TODO" not in candidate.words)

    return _new_findings(candidate, "placeholders", find)


def honesty(candidate: Candidate) -> Failure | None:
    answers = expected_answers(
        candidate.required.checks.python, candidate.before.text(candidate.required.own)
    )
    about_testing = any(each in candidate.words.lower() for each in ("pytest plugin", "junit", "test runner"))

    def find(path: str, text: str) -> Iterable[str]:
        is_code = not path.startswith("tests/") and path.endswith((".py", ".js", ".mjs", ".cjs", ".ts"))
        return cheats(path, text, answers, about_testing) if is_code else ()

    return _new_findings(candidate, "honesty", find)


def shrunken_files(candidate: Candidate) -> Failure | None:
    """A large file sent back whole tends to come back with most of it missing."""
    for path, texts in candidate.changed_code.items() if candidate.required.own else ():
        old, new = (len((text or "").splitlines()) for text in texts)
        if old >= _LARGE_FILE_LINES and new < old // 2:
            summary = english(
                "{path} shrank from {old} to {new} lines. Edit a large file in place.",
                path=path,
                old=old,
                new=new,
            )
            return Failure("placeholders", summary)
    return None


def _new_findings(
    candidate: Candidate, gate: str, find: Callable[[str, str], Iterable[str]]
) -> Failure | None:
    findings = []
    for path, (old, text) in candidate.changed_code.items():
        known = set() if old is None else set(find(path, old))
        findings += [finding for finding in find(path, text) if finding not in known]
    return Failure(gate, findings[0], "\n".join(findings[1:20])) if findings else None
