"""A pytest plugin that reports each test with its file, also when the tests are only collected."""

from __future__ import annotations

import os

import hive_junit
import pytest


def pytest_configure(config: pytest.Config) -> None:
    if os.environ.get("REPORT") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(os.environ["REPORT"]))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    wanted = hive_junit.wanted_tests()
    if wanted:
        items[:] = [
            item for item in items if "::".join(identify(item.nodeid)[:2]).partition("[")[0] in wanted
        ]


def identify(node: str) -> tuple[str, str, str]:
    """The class name and name that pytest's own JUnit report would give, and the file."""
    path, bracket, parameters = node.partition("[")
    file, *names = path.split("::")
    names = [hive_junit.dotted(file), *(names or [file])]
    return ".".join(names[:-1]), names[-1] + bracket + parameters, file


class Reporter:
    def __init__(self, path: str) -> None:
        self.path = path
        self.results: dict[str, tuple[str, str]] = {}
        self.unloaded: list[tuple[str, ...]] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        file = report.nodeid.partition("::")[0]
        if report.failed:
            self.unloaded.append(("", report.nodeid or "collection", file, "error", report.longreprtext))
        elif report.skipped:
            self.results[report.nodeid] = ("skipped", "")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.config.option.collectonly:
            self.results.update((item.nodeid, ("skipped", "")) for item in session.items)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if str(report.outcome) == "rerun" or self.results.get(report.nodeid, ("",))[0] == "failure":
            return
        if report.failed:
            self.results[report.nodeid] = ("failure", report.longreprtext)
        elif report.skipped or report.when == "call":
            self.results[report.nodeid] = ("skipped" if report.skipped else "", "")

    def pytest_sessionfinish(self) -> None:
        cases = [(*identify(node), *result) for node, result in self.results.items()]
        hive_junit.write(self.path, self.unloaded + cases)
