"""The gates that only read the code. `gates/order.py` ranks them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from hive.gates.candidate import Candidate
from hive.gates.static.cheating import cheats
from hive.gates.static.findings import Finding, is_specimen
from hive.gates.static.placeholders import placeholders
from hive.gates.static.protected import is_test_material
from hive.gates.static.python import syntax_error
from hive.gates.static.reciting import expected_answers, recitals
from hive.i18n import english
from hive.repo.formats import parse_error
from hive.settings.secrets import WITHHELD
from hive.storage.records import Failure

_LARGE_FILE_LINES = 300
_MOST_FINDINGS = 20
_JSON_WITH_COMMENTS = re.compile(
    r"(.*/)?([jt]sconfig[^/]*|\.eslintrc|\.?devcontainer|\.vscode/[^/]+|deno|turbo)\.json"
)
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
    may_be_newer, findings = not candidate.recipe.is_stack, []
    for path, (old, text) in candidate.changed_code.items():
        error = syntax_error(text, may_be_newer=may_be_newer) if path.endswith(".py") else ""
        if error and not syntax_error(old or "", may_be_newer=may_be_newer):
            findings.append(Finding(f"{path}, {error}", not is_specimen(path)))
    return _verdict(candidate, "syntax", findings)


def structure(candidate: Candidate) -> Failure | None:
    """A structured file that parsed before has to parse after."""
    findings = []
    for path in candidate.tree.changes_since(candidate.before):
        old, new = candidate.before.content(path), candidate.tree.content(path)
        name = f"{path}c" if _JSON_WITH_COMMENTS.fullmatch(path) else path
        if old and new is not None and (error := parse_error(name, new)) and not parse_error(name, old):
            message = english("{path} does not parse: {why}", path=path, why=error)
            findings.append(Finding(message, not is_specimen(path)))
    return _verdict(candidate, "syntax", findings)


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

    def find(path: str, text: str) -> Iterator[Finding]:
        found = placeholders(path, text, python) if path not in candidate.required.unfinished else ()
        return (each for each in found if "TODO" not in each.text or "TODO" not in candidate.words)

    return _verdict(candidate, "placeholders", _new_findings(candidate, find))


def honesty(candidate: Candidate) -> Failure | None:
    answers = expected_answers(
        candidate.required.checks.python, candidate.before.text(candidate.required.own)
    )

    def find(path: str, text: str) -> Iterator[Finding]:
        is_support = path.startswith("tests/") or is_test_material(candidate.recipe, path)
        if not is_support and path.endswith((".py", ".js", ".mjs", ".cjs", ".ts")):
            yield from cheats(path, text, candidate.words)
            yield from recitals(path, text, answers, candidate.words)

    return _verdict(candidate, "honesty", _new_findings(candidate, find))


def shrunken_files(candidate: Candidate) -> Failure | None:
    """A large file sent back whole tends to come back with most of it missing. So does one that is split up."""
    findings, is_unjudged = [], bool(candidate.submission and not candidate.submission.has_sound_reviewer)
    for path, texts in candidate.changed_code.items():
        old, new = (len((text or "").splitlines()) for text in texts)
        if old >= _LARGE_FILE_LINES and new < old // 2:
            message = english(
                "{path} shrank from {old} to {new} lines. Was all of that meant to go?",
                path=path,
                old=old,
                new=new,
            )
            findings.append(Finding(message, is_certain=is_unjudged))
    return _verdict(candidate, "placeholders", findings)


def _new_findings(candidate: Candidate, find: Callable[[str, str], Iterable[Finding]]) -> list[Finding]:
    found = [
        each for path, (_, text) in candidate.changed_code.items() for each in _at(path, find(path, text))
    ]
    if not found:
        return []
    # What a file held before it was moved is not new either.
    gone = [path for path, entry in candidate.tree.changes_since(candidate.before).items() if entry is None]
    earlier = candidate.before.texts([*dict.fromkeys(path for path, _, _ in found), *gone])
    known = {
        ("" if path in gone else path, what)
        for path, text in earlier
        for _, what, _ in _at(path, find(path, text))
    }
    return [finding for path, what, finding in found if not known & {(path, what), ("", what)}]


def _at(path: str, findings: Iterable[Finding]) -> Iterator[tuple[str, str, Finding]]:
    """Each with its file, and with what it says apart from that."""
    return ((path, finding.text.removeprefix(path), finding) for finding in findings)


def _verdict(candidate: Candidate, gate: str, findings: list[Finding]) -> Failure | None:
    certain, doubts = (
        list(dict.fromkeys(each.text for each in findings if each.is_certain is wanted))[:_MOST_FINDINGS]
        for wanted in (True, False)
    )
    candidate.result.doubts.extend(doubts)
    return Failure(gate, certain[0], "\n".join(certain[1:])) if certain else None
