"""The cases of a Maven run: Surefire's reports, and the modules that failed before they could write any."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree.ElementTree import Element

from hive.recipes.cases import Case
from hive.recipes.ecosystems.base import RawRun, junit_cases
from hive.recipes.ecosystems.maven.poms import lineage, plugins, resolved, texts
from hive.recipes.ecosystems.maven.sources import TestSources

_USUAL = ("**/Test*.java", "**/*Test.java", "**/*Tests.java", "**/*TestCase.java")
_SIGNATURE = re.compile(r"^(\w+)(\([^)]*\)|\{[^}]*\})")
_FRAME = re.compile(
    r"^\s+at (org\.(junit|testng|opentest4j|apache\.maven)|junit|java|jdk|sun)\..*\n?", re.MULTILINE
)
_FAILED_GOAL = re.compile(r"^\[ERROR\] (?:Failed to execute goal .*?on project ([\w.-]+):)", re.MULTILINE)
_CRASH = re.compile(r"^\[ERROR\].*(forked VM terminated|error in the forked process)", re.MULTILINE)
_ADVICE = re.compile(r"^\[ERROR\] *(To see the full stack|-> \[Help)", re.MULTILINE)


def read(run: RawRun) -> list[Case]:
    sources = TestSources(run.folder)
    if run.listing:
        cases = list(_listed(sources))
    else:
        if len(run.reports) > 10:
            sources.read_all()
        cases = [case for path in run.reports for case in _reported(path, run, sources)]
    return [*cases, *_failures(run)]


def can_list(sources: TestSources) -> bool:
    """Not where Surefire is given only suites, whose members it takes running code to know."""
    usual = sum(_matches(name, list(_USUAL)) for _, name in sources.files)
    has_suites = any(pom.find(".//suiteXmlFiles") is not None for pom in sources.poms.values())
    return not has_suites and 4 * len(list(_included(sources))) >= usual


def _reported(report: Path, run: RawRun, sources: TestSources) -> Iterator[Case]:
    fitting = (place for place in sources.poms if str(report.parents[2]).endswith(f"/{place}"))
    module = max(fitting, key=len, default=".")
    try:
        cases = list(junit_cases(report, run.part))
    except ValueError:
        if run.succeeded and not _CRASH.search(run.output):
            raise
        return  # cut short by the crash, which is a case of its own
    suite = report.stem.removeprefix("TEST-")
    for case in cases:
        # The class name may be a display name. A failure of the whole class has no method's name.
        group = case.group if (module, case.group.partition("$")[0]) in sources.files else suite
        name = _SIGNATURE.sub(r"\1", case.name) if case.name not in ("", case.group) else "(class)"
        path = sources.files.get((module, group.partition("$")[0]), "")
        own = (each for each in sources.classes_in(path) if each.name == group.rpartition(".")[2])
        declared = sources.tests_of(path, found) if path and (found := next(own, None)) else {}
        file = declared.get(name.partition("[")[0], path)
        yield replace(case, group=group, name=name, message=_FRAME.sub("", case.message).strip(), file=file)


def _listed(sources: TestSources) -> Iterator[Case]:
    sources.read_all()
    for name, path in _included(sources):
        package, dot, outer = name.rpartition(".")
        for each in sources.classes_in(path):
            is_run = each.name == outer or (each.is_nested_test and each.name.startswith(f"{outer}$"))
            tests = sources.tests_of(path, each) if is_run and not each.is_abstract else {}
            yield from (
                Case(package + dot + each.name, test, True, file=file) for test, file in tests.items()
            )


def _included(sources: TestSources) -> Iterator[tuple[str, str]]:
    patterns = {module: _patterns(module, sources.poms) for module in sources.poms}
    for (module, name), path in sources.files.items():
        included, excluded = patterns[module]
        if _matches(name, included) and not _matches(name, excluded):
            yield name, path


def _patterns(module: str, poms: dict[str, Element]) -> tuple[list[str], list[str]]:
    """What Surefire includes and excludes. In doubt a class is left out, since a listed one has to run."""
    line = lineage(module, poms)

    def given(where: str, path: str) -> list[str]:
        found = (each for pom in line for each in plugins(pom, "maven-surefire-plugin", where))
        joined = ",".join(text for each in found for text in texts(each, path))
        return [word.strip() for word in resolved(joined, *line).split(",") if word.strip()]

    included = given("build//plugin", ".//includes/*") or list(_USUAL)
    return included, given(".//plugin", ".//excludes/*")


def _matches(name: str, patterns: list[str]) -> bool:
    path = "/" + name.replace(".", "/")
    for pattern in patterns:
        if expression := re.fullmatch(r"%regex\[(.*)\]", pattern):
            try:
                if re.fullmatch(expression[1], f"{path[1:]}.class"):
                    return True
            except re.error:
                return True
        plain = re.sub(r"\.(java|class|\*)$", "", pattern).replace(".", "/").removeprefix("**/")
        is_simple = "/" not in plain
        if fnmatchcase(path.rpartition("/")[2], plain) if is_simple else fnmatchcase(path, f"*/{plain}"):
            return True
    return False


def _failures(run: RawRun) -> Iterator[Case]:
    """Failed tests do not fail the run, so whatever does is a module that did not build."""
    output = run.output
    if crash := _CRASH.search(output):
        lines = re.findall(r"^\[ERROR\] (?!Command was|\s*at |org\.apache).*", output[crash.start() :], re.M)
        yield Case("", "pom.xml (crash)", False, message="\n".join(dict.fromkeys(lines)))
    elif not run.succeeded:
        goals = list(_FAILED_GOAL.finditer(output))
        for goal in goals:
            yield Case("", goal[1], False, message=_ADVICE.split(output[goal.start() :])[0].strip())
        if not goals:
            errors = "\n".join(re.findall(r"^\[(?:ERROR|FATAL)\].*", output, re.MULTILINE))
            yield Case("", "pom.xml", False, message=_ADVICE.split(errors)[0].strip() or output[-1500:])
