"""The gates that only read the code. `gates/order.py` ranks them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from hive.gates.candidate import Candidate
from hive.gates.static.cheating import cheats, expected_answers
from hive.gates.static.placeholders import placeholders
from hive.gates.static.protected import is_test_material
from hive.gates.static.python import syntax_error
from hive.i18n import english
from hive.repo.formats import parse_error
from hive.settings.secrets import WITHHELD
from hive.storage.records import Failure

_LARGE_FILE_LINES = 300
_VIEW_MARK = re.compile(
    rf"(?m){re.escape(WITHHELD)}|^\[(?:lines \d+-\d+ of \d+\]|Lines \d+-\d+ of \d+\. Go on|… \d+ characters left out …\])"
)
_PROVIDED = ("README.md", ".gitignore", "__init__.py")


def scope(candidate: Candidate) -> Failure | None:
    violations = candidate.submission.work.violations if candidate.submission else []
    return Failure("scope", violations[0], "\n".join(violations[1:10])) if violations else None


def planned_files(candidate: Candidate) -> Failure | None:
    if not (submission := candidate.submission):
        return None
    files, work, recipe = submission.task.files, submission.work, candidate.recipe
    if not (work.changes or work.packages or submission.may_be_empty):
        return Failure(
            "work", english("No file was changed. Write {files}.", files=", ".join(files) or "the code")
        )
    expected = [
        path
        for path in files
        if not (path.endswith(_PROVIDED) or recipe.is_manifest(path) or is_test_material(recipe, path))
    ]
    if missing := [path for path in expected if path not in candidate.tree and path not in candidate.before]:
        return Failure("work", english("Planned, but not written: {files}", files=", ".join(missing)))
    return None


def syntax(candidate: Candidate) -> Failure | None:
    def find(path: str, text: str) -> Iterator[str]:
        if path.endswith(".py") and (error := syntax_error(text)):
            yield f"{path}, " + error

    return _new_findings(candidate, "syntax", find)


def structure(candidate: Candidate) -> Failure | None:
    """A structured file that parsed before has to parse after."""
    for path in candidate.tree.changes_since(candidate.before):
        old, new = candidate.before.content(path), candidate.tree.content(path)
        if old and new is not None and (error := parse_error(path, new)) and not parse_error(path, old):
            return Failure("syntax", english("{path} does not parse: {why}", path=path, why=error))
    return None


def written_back(candidate: Candidate) -> Failure | None:
    """What a model was shown in altered form must not reach a file, whichever way that was written."""
    changed = candidate.tree.changes_since(candidate.before)
    old = dict(candidate.before.texts(changed))
    for path, text in candidate.tree.texts(changed):
        if marks := Counter(_VIEW_MARK.findall(text)) - Counter(_VIEW_MARK.findall(old.get(path, ""))):
            summary = english(
                "{path} holds {mark}, which only stood for text that was not shown.",
                path=path,
                mark=min(marks),
            )
            return Failure("placeholders", summary)
    return None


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
