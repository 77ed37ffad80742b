"""Reading TAP, and finding the source of a test that ran compiled."""

import posixpath
import re
from collections.abc import Sequence

from hive.recipes.cases import Case, UnfinishedReport

_RESULT = re.compile(r"(not )?ok \d+ ?(?:- )?(.*?)(?: # (SKIP|TODO)\b.*)?", re.IGNORECASE)
_AVA_CRASH = re.compile(
    r"Uncaught exception in |.* exited (with|due to) |No tests found in |Couldn.t find any "
)


def tap_cases(text: str, runner: str) -> list[Case]:
    """AVA gives a line to each test. Tape gives one to each assertion, under a comment that names the test."""
    cases: dict[str, Case] = {}
    heading = ""
    for block in re.split(r"\n(?=\S)", text):
        line, _, detail = block.partition("\n")
        if line.startswith("# "):
            heading = line[2:]
        elif result := _RESULT.fullmatch(line):
            # AVA puts the file's name first, but only when there are several files.
            name = result[2].rpartition(" \u203a ")[2] if runner == "ava" else heading or result[2]
            skipped = bool(result[3])
            failed = bool(result[1]) and not skipped
            group = "" if failed and runner == "ava" and _AVA_CRASH.match(name) else runner
            key = line if runner == "ava" else name
            if key not in cases or failed or cases[key].skipped:
                message = f"{result[2]}\n{detail}" if failed else ""
                cases[key] = Case(group, name, not (failed or skipped), skipped, message)
    if re.search(r"(?m)^1\.\.\d+", text):
        return list(cases.values())
    # An uncaught error ends tape in the middle of a test.
    if runner == "tape" and heading and not (heading in cases and cases[heading].failed):
        cases[heading] = Case(runner, heading, False, message="Error: the run ended in this test")
    raise UnfinishedReport(list(cases.values()))


def source_of(built: str, tests: Sequence[str]) -> str:
    """The test file of that name whose path ends most like the built one's."""

    def parts(path: str) -> list[str]:
        return posixpath.splitext(path)[0].split("/")[::-1]

    shared = {path: len(posixpath.commonprefix([parts(built), parts(path)])) for path in tests}
    return max((path for path in tests if shared[path]), key=shared.__getitem__, default=built)
