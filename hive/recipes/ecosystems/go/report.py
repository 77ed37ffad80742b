"""Reading the events of `go test -json`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from hive.i18n import english
from hive.recipes.cases import Case
from hive.recipes.ecosystems.go.modules import folder_of, package_folders, test_files_in, tests_of
from hive.recipes.folders import Folder

_LISTED = re.compile(r"^(?:Test|Example|Fuzz)\w*$", re.MULTILINE)
_CRASH = re.compile(r"^(panic: |fatal error: )", re.MULTILINE)
_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- (PASS|FAIL|SKIP): )")
_UNBUILT = re.compile(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]", re.MULTILINE)
_RUNTIME_FRAME = re.compile(r"^(testing\.|runtime[./]|panic\(|created by testing).*\n\t.*\n", re.MULTILINE)


@dataclass
class _Package:
    # Both are by test, and under "" for the package itself.
    results: dict[str, str] = field(default_factory=dict)
    output: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    failed_build: str = ""

    def said(self, test: str) -> str:
        return "".join(self.output.get(test, ()))


def read(folder: Folder, report: str, *, listing: bool, succeeded: bool) -> list[Case]:
    packages, compiler = _events(report)
    places = package_folders(folder, packages)
    files = {
        (folder_of(path), test): path
        for path, tests in tests_of(folder, test_files_in(folder, places.values())).items()
        for test in tests
    }
    cases = []
    for name, package in packages.items():
        place = places[name]
        listed = dict.fromkeys(_LISTED.findall(package.said("")), "pass")
        for test, result in (listed if listing else package.results).items():
            if test:
                top, _, sub = test.partition("/")
                message = "" if result == "pass" else _message(package, test)
                label, file = f"{top}[{sub}]" if sub else top, files.get((place, top), "")
                cases.append(Case(place, label, result == "pass", result == "skip", message, file))
        cases += _package_failure(place, package, compiler)
    if not (succeeded or any(case.failed for case in cases)):
        cases.append(Case("", "go.mod", False, message="".join(compiler.values()).strip()))
    return cases


def _events(report: str) -> tuple[dict[str, _Package], dict[str, str]]:
    """The packages, and the compiler's words: by build since Go 1.24, and before that all under ""."""
    packages, compiler = defaultdict[str, _Package](_Package), defaultdict[str, str](str)
    for line in report.split("\n")[1:]:
        event: dict[str, str] = {}
        with suppress(ValueError):
            event = json.loads(line) if line.startswith("{") else {}
        action, test = event.get("Action"), event.get("Test", "")
        if "Package" not in event:
            compiler[event.get("ImportPath", "")] += event.get("Output", "") if event else f"{line}\n"
            continue
        package = packages[event["Package"]]
        package.failed_build = event.get("FailedBuild", package.failed_build)
        if action == "output" and not _FRAMING.match(event["Output"]):
            package.output[test].append(event["Output"])
        elif action in ("run", "pass", "fail", "skip"):
            package.results[test] = action
    for found in _UNBUILT.finditer(compiler[""]):
        packages[found[1]].results[""] = "fail"
        packages[found[1]].output[""].append(found[0])
    return packages, compiler


def _message(package: _Package, test: str) -> str:
    """A parent's failure is explained by its subtests'."""
    inner = (
        f"{name}:\n{package.said(name)}"
        for name, result in package.results.items()
        if result != "pass" and name.startswith(f"{test}/")
    )
    return _RUNTIME_FRAME.sub("", package.said(test) + "".join(inner)).strip()


def _package_failure(place: str, package: _Package, compiler: dict[str, str]) -> Iterator[Case]:
    if package.results.get("") in ("pass", "skip"):
        return
    if package.failed_build or _UNBUILT.search(package.said("")):
        words = compiler.get(package.failed_build) or compiler[""]
        yield Case("", place, False, message=words.strip() or package.said(""))
        return
    red = [test for test, result in package.results.items() if test and result in ("run", "fail")]
    words = _RUNTIME_FRAME.sub("", "".join(map(package.said, [*red, ""])))
    crash = _CRASH.search(words)
    if crash or not red or "run" in package.results.values():
        note = english(
            "The package's test program ended early or failed, so some of its tests may not have run."
        )
        yield Case("", f"{place} (crash)", False, message=f"{note}\n{words[crash.start() if crash else 0 :]}")
