"""`python -m unittest`, with a report. HIVE_LIST only lists the tests, and HIVE_ONLY names a list of files to run."""

from __future__ import annotations

import os
import sys
import unittest
from typing import Any, Iterator

import hive_junit


def flattened(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from flattened(test) if isinstance(test, unittest.TestSuite) else [test]


def is_unloaded(test: Any) -> bool:
    return type(test).__name__ == "_FailedTest"


def identify(test: Any) -> tuple[str, str, str]:
    module, name = sys.modules.get(type(test).__module__), getattr(test, "_testMethodName", "")
    file = os.path.relpath(getattr(module, "__file__", None) or "/")
    if is_unloaded(test):
        return "", name, ""
    if file.startswith("..") or not name:  # a doctest, or a failure outside any test
        return type(test).__name__, test.id(), ""
    return f"{hive_junit.dotted(file)}.{type(test).__name__}", name, file


def chosen(suite: Any) -> list[Any]:
    tests, wanted = list(flattened(suite)), hive_junit.wanted_tests()
    if not os.environ.get("HIVE_ONLY"):
        return tests
    with open(os.environ["HIVE_ONLY"], encoding="utf-8") as listing:
        files = {os.path.normpath(path) for path in listing.read().split("\0") if path}

    def is_chosen(test: Any) -> bool:
        group, name, file = identify(test)
        if is_unloaded(test):
            return any(f".{hive_junit.dotted(path)}".endswith(f".{name}") for path in files)
        return f"{group}::{name}" in wanted if wanted else file in files

    return list(filter(is_chosen, tests))


def report(tests: list[Any], result: Any) -> None:
    """With no result, the tests are only listed."""
    if result is None:
        marks = {
            id(test): ("error", str(test._exception)) if is_unloaded(test) else ("skipped", "")
            for test in tests
        }
    else:
        marks = {id(test): ("", "") for test in getattr(result, "started", tests)}
        excused = result.skipped + result.expectedFailures
        marks.update((id(test), ("skipped", "")) for test, _ in excused)
        unexpected = [(test, "unexpected success") for test in result.unexpectedSuccesses]
        for test, text in result.errors + result.failures + unexpected:
            test = getattr(test, "test_case", test)  # a subtest's failure is its test's
            tests = tests if id(test) in marks else [*tests, test]
            marks[id(test)] = ("failure", text)
    cases = [(*identify(test), *marks[id(test)]) for test in tests if id(test) in marks]
    hive_junit.write(os.environ["REPORT"], cases)


def recording(kind: Any) -> Any:
    """A kind of result that knows which tests were started: after a failed setUpClass, none is."""

    class Result(kind):  # type: ignore[misc]
        started: Any = ()

        def startTest(self, test: Any) -> None:
            self.started = self.started or []
            self.started.append(test)
            super().startTest(test)

    return Result


class Runner(unittest.TextTestRunner):
    resultclass = recording(unittest.TextTestResult)

    def run(self, suite: Any) -> Any:
        tests = chosen(suite)
        result = None if os.environ.get("HIVE_LIST") else super().run(unittest.TestSuite(tests))
        report(tests, result)
        return result or unittest.TestResult()


if __name__ == "__main__":
    unittest.main(module=None, testRunner=Runner)
