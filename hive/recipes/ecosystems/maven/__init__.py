"""Java with Maven and Surefire."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from hive.i18n import english
from hive.recipes.cases import Case
from hive.recipes.ecosystems.base import Ecosystem, RawRun
from hive.recipes.ecosystems.maven import report
from hive.recipes.ecosystems.maven.poms import modules, parsed, plugins, test_roots, texts, with_dependency
from hive.recipes.ecosystems.maven.sources import TEST_PATTERN, TestSources, classes
from hive.recipes.ecosystems.maven.toolchain import (
    RECENT_MAVEN,
    fetching_maven,
    java_home,
    with_jdk,
    wrapper_version,
)
from hive.recipes.folders import Folder
from hive.recipes.recipe import Check, Part
from hive.recipes.registries import maven_files

# Maven files what it has fetched under the mirror's name, so the offline commands need the mirrors too.
_MVN = 'mvn -B -o -s "$DOWNLOADS/mirrors.xml"'
_MIRRORS = '{ cat ~/mirrors.xml 2>/dev/null || echo "<settings/>"; } >~/new.xml && mv ~/new.xml "$DOWNLOADS/mirrors.xml"'
# A test run is not the place for these: the checks run them, and there an old finding does not block.
_UNCHECKED = (
    "checkstyle spotless.check spotless.apply rat license pmd cpd spotbugs japicmp animal.sniffer jacoco formatter "
    "impsort fmt spring-javaformat maven.javadoc maven.source cyclonedx spdx gpg"
)
_TESTING = "$TESTS_ONLY -fae -Dmaven.test.failure.ignore -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
# In a copy, so that no class of today answers for tomorrow's sources. Surefire fetches its provider only for a
# class to run, and gets an empty one. Code that does not compile yet is for the tests to tell of.
_FETCH = """git -C "$TREE" checkout-index -a --prefix="$TMPDIR/copy/" && ln -s "$TREE/.git" ~/copy/.git || exit
cd ~/copy/"${{PART#"$TREE"}}" && echo 'package probe; public class HiveProbe {{}}' >~/HiveProbe.java || exit
mkdir ~/probe && javac -d ~/probe ~/HiveProbe.java || exit
for module in {modules}; do into=./$module/target/test-classes; mkdir -p "$into" && cp -R ~/probe/* "$into"; done
mvn -B -q {testing} -Dtest=HiveProbe -Dmaven.compiler.failOnError=false {phase} >~/log 2>&1 ||
  grep -qE 'COMPILATION ERROR|No tests were executed' ~/log || {{ cat ~/log; exit 1; }}
for goals in {checks}; do mvn -B -q -fn $goals >~/log 2>&1; grep 'Could not transfer' ~/log && exit 1; done; true"""
_LINTERS = {
    "checkstyle": "maven-checkstyle-plugin",
    "spotless": "spotless-maven-plugin",
    "apache-rat": "apache-rat-plugin",
    "license": "license-maven-plugin",
    "fmt": "fmt-maven-plugin",
}
_ANALYSERS = {
    "spotbugs": "spotbugs-maven-plugin",
    "pmd": "maven-pmd-plugin",
    "japicmp": "japicmp-maven-plugin",
    "animal-sniffer": "animal-sniffer-maven-plugin",
}
# A module that another one needs as a jar, and not only as classes.
_NEEDS_JARS = re.compile(r"moditect|test-jar|maven-shade-plugin|<packaging>maven-plugin|<classifier>tests")
_FRAMEWORKS = {
    r"junit\.jupiter|junit-jupiter|spring-boot-starter-test": "@org.junit.jupiter.api.Test ",
    r"org\.testng": "@org.testng.annotations.Test ",
    r"extends\s+(junit\.framework\.)?TestCase\b|>junit</artifactId>\s*<version>3": "",
    r"org\.junit\.(Test|\*)|>junit</artifactId>": "@org.junit.Test ",
}
_CANARY = 'public void test{name}() { throw new AssertionError("{name}"); }'
_DEVELOPMENT = re.compile(
    r"(junit|org\.(junit[\w.]*|testng|mockito|assertj|hamcrest|awaitility)|com\.google\.truth):.*"
)


class Maven(Ecosystem):
    markers = ("pom.xml",)
    suffixes = (".java",)
    package_format = "group:artifact:version"
    declares_in_members = True
    defaults = Part(
        ecosystem="maven",
        requires=("mvn", "java", "javac"),
        manifests=("pom.xml", "/.mvn/"),
        environment={
            "PATH": "$INSTALLED/bin:$PATH",
            # The JVM sizes its heap by the machine, and takes neither HOME nor TMPDIR from the environment.
            "JAVA_TOOL_OPTIONS": "-XX:MaxRAM=${MEMORY_MB}m -XX:MaxRAMPercentage=50.0 "
            '"-Duser.home=$HOME" "-Djava.io.tmpdir=$TMPDIR" "-Dmaven.repo.local=$DOWNLOADS/maven"',
            # Maven starts sooner without the optimising compiler, but then javac needs more stack.
            "MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -Xss8m -Dstyle.color=never",
            "TESTS_ONLY": " ".join(f"-D{name}.skip" for name in _UNCHECKED.split()),
        },
        report="target/surefire-reports/TEST-*.xml",
        report_format="surefire",
        test_files=("**/src/test/java/**/*.java", "**/src/test/kotlin/**/*.kt"),
        test_pattern=TEST_PATTERN,
        test_example="src/test/java/{name}Test.java",
        source_files=("*.java", "*.kt", "!**/src/test/**"),
        runner_files=(".mvn/", "mvnw", "junit-platform.properties", "**/META-INF/services/org.junit.*"),
        check_files=("*checkstyle*.xml", "*suppressions*.xml", "pmd*.xml", "spotbugs*.xml"),
        generated=("target/", "*.class", "dependency-reduced-pom.xml"),
        advice="A Java test class lies under src/test/java in the folder of its package, has a name that ends in Test, "
        "and uses the project's own test framework.",
    )

    def detect(self, folder: Folder) -> list[Part]:
        if not (poms := modules(folder)):
            return []
        text = "\n".join(folder.text(f"{place}/pom.xml") for place in poms)
        phases = ["test", "package"] if len(poms) > 1 else ["test"]
        phases = phases[::-1] if _NEEDS_JARS.search(text) else phases
        # Plugins and parents may ask for a newer Maven than the installed one.
        versions = [pinned, ""] if (pinned := wrapper_version(folder)) else ["", RECENT_MAVEN]
        parts = [self._part(folder, poms, text, phase, version) for phase in phases for version in versions]
        # Tests that cannot be read from their sources are listed by running them.
        unlisted = [replace(part, list_tests="") for part in parts]
        parts = [*parts, unlisted[0]] if report.can_list(TestSources(folder)) else unlisted
        return [with_jdk(part, poms) for part in parts]

    def covers(self, parent: Folder, child: Folder) -> bool:
        """Also a pom among the parent's sources, which is material for its tests."""
        inner = child.path[len(parent.path) :].strip("/")
        return inner in modules(parent) or "src" in inner.split("/")[:-1]

    def host_variables(self) -> dict[str, str]:
        return {"JAVA_HOME": str(home)} if (home := java_home()) else {}

    def installer_files(self) -> dict[str, str]:
        return maven_files()

    def read_report(self, run: RawRun) -> list[Case]:
        return report.read(run) if run.part.report_format == "surefire" else super().read_report(run)

    def selection(self, folder: Folder, files: Sequence[str]) -> list[list[str]]:
        sources = TestSources(folder)
        # A test that is declared in one class runs as part of each class that extends it.
        paths = [each for path in files if path in sources.places for each in (path, *sources.heirs(path))]
        names = {sources.places[path][1].replace(".", "/"): path for path in paths}
        nested = [
            f"{name}$*"
            for name, path in names.items()
            if any(each.is_nested_test for each in sources.classes_in(path))
        ]
        chosen = sorted({sources.places[path][0] for path in paths})
        narrowed = ["-am", "-pl", ",".join(chosen)] if len(sources.poms) > 1 else []
        return [[f"-Dtest={','.join([*names, *nested])}", *narrowed]] if paths else []

    def reordering(self, env: Mapping[str, str], seed: int) -> dict[str, str]:
        methods = "-Djunit.jupiter.testmethod.order.default=org.junit.jupiter.api.MethodOrderer$Random"
        seeded = f"-Djunit.jupiter.execution.order.random.seed={seed}"
        return {"MAVEN_ARGS": f"{env.get('MAVEN_ARGS', '')} {methods} {seeded}".strip()}

    def blank_test(self, folder: Folder, beside: str, name: str) -> tuple[str, str]:
        """With the heading of the file beside it, for the sake of licence checks."""
        text, title = folder.text(beside), f"{name.capitalize()}Test"
        if not text:
            places = (place for place, pom in modules(folder).items() if pom.findtext("packaging") != "pom")
            beside = posixpath.normpath(f"{next(places, '.')}/{beside}")
        heading = found[0] if (found := re.match(r"(?s)(.*?\n)??package [\w.]+;", text)) else ""
        annotation = _annotation(text or folder.text("pom.xml"))
        parent = " extends junit.framework.TestCase" if annotation == "" else ""
        marker = f"// {annotation}\n" if annotation else ""
        path = posixpath.join(posixpath.dirname(beside), f"{title}.java")
        return path, f"{heading}\n{marker}public class {title}{parent} {{\n}}\n"

    def with_canary(self, text: str, canary: str) -> str:
        """In the file's own framework, and on the last line of the class that has the tests."""
        found = classes(text)
        tested = next((each.name for each in found if each.annotated or each.by_name), "").partition("$")[0]
        outer = next((each for each in found if each.name == tested), found[0] if found else None)
        if (annotation := _annotation(text)) is not None:
            canary = annotation + re.sub(r"^@\S+ ", "", canary)
        return f"{text[: outer.end]}{canary} {text[outer.end :]}" if outer and outer.end else text

    def is_package(self, entry: str) -> bool:
        return bool(re.fullmatch(r"\w[\w.-]*:\w[\w.-]*(:\w[\w.+-]*)?", entry))

    def is_dev_package(self, entry: str) -> bool:
        return bool(_DEVELOPMENT.fullmatch(entry))

    def with_packages(self, folder: Folder, entries: Sequence[str], *, dev: bool) -> Mapping[str, str]:
        text = folder.exact_text("pom.xml")
        if "\ufffd" in text:
            raise ValueError("pom.xml is not in UTF-8, so it cannot be rewritten. Edit it instead.")
        for entry in entries:
            text = with_dependency(text, entry, dev=dev)
        return {"pom.xml": text}

    def check_settings(self, name: str, text: str) -> Any:
        pom = parsed(text if name == "pom.xml" else "")
        guards = ("maven-surefire-plugin", "maven-enforcer-plugin", *_LINTERS.values(), *_ANALYSERS.values())
        elements = [each for artifact in guards for each in plugins(pom, artifact)]
        switch = re.compile(r"(?i)skip|surefire|checkstyle|spotless|^(test|groups|excludedGroups)$")
        elements += [each for each in pom.iterfind(".//properties/*") if switch.search(each.tag)]
        return [(inner.tag, inner.text) for each in elements for inner in each.iter()]

    def _part(self, folder: Folder, poms: dict[str, Element], text: str, phase: str, version: str) -> Part:
        usual, test = self.defaults, f"{_MVN} {_TESTING} {phase}"
        goals = {"validate": "validate"} | dict(_goals(folder, poms, _LINTERS))
        is_program = len(poms) == 1 and any(
            plugins(poms["."], each, "build/plugins/plugin") and "<mainClass>" in text
            for each in ("maven-shade-plugin", "maven-jar-plugin")
        )
        fetch = _FETCH.format(
            modules=shlex.join(place for place, pom in poms.items() if pom.findtext("packaging") != "pom"),
            testing=_TESTING,
            phase="package" if is_program else phase,
            checks=shlex.join(goals.values()),
        )
        unusual = [root for root in test_roots(poms) if not re.search(r"(^|/)src/test/(java|kotlin)$", root)]
        test_files = (*usual.test_files, *(f"/{root}/**/*.java" for root in unusual))
        tests = folder.glob(*test_files)
        example = f"{unusual[0]}/{{name}}Test.java" if unusual and len(poms) == 1 else usual.test_example
        found = Counter(_annotation(text) for _, text in folder.texts(tests[:200]))
        annotation = next((each for each, _ in found.most_common() if each is not None), _annotation(text))
        files = """"-DspotlessFiles=$(printf '.*/\\\\Q%s\\\\E,' "$@")\""""
        spotless = Check("spotless", f"{_MVN} -q spotless:apply {files}", ("*.java",), source="pom.xml")
        return replace(
            usual,
            folder=folder.path,
            setup=(_MIRRORS, *([fetching_maven(version)] if version else []), fetch),
            build=f"{_MVN} -q $TESTS_ONLY -Dmaven.test.skip package" if is_program else "",
            test=test,
            test_files=test_files,
            test_example=example,
            test_some=f'{test} "$@"',
            list_tests=f"{test} -DskipTests",
            report=f"**/{usual.report}" if len(poms) > 1 else usual.report,
            checks=tuple(Check(name, f"{_MVN} -q {goal}", source="pom.xml") for name, goal in goals.items()),
            formatters=(spotless,) if "spotless" in goals else (),
            # With no test framework, no test can be planted.
            canary="" if annotation is None else annotation + _CANARY,
            sources={"setup": "pom.xml", "test": "pom.xml"},
            unguarded=tuple(
                english("The project's check {name} is not run.", name=name)
                for name, _ in _goals(folder, poms, _ANALYSERS)
            ),
        )


def _annotation(text: str) -> str | None:
    """What marks a test in this source or pom: nothing in JUnit 3, and None if the framework is unknown."""
    return next((mark for sign, mark in _FRAMEWORKS.items() if re.search(sign, text)), None)


def _goals(folder: Folder, poms: dict[str, Element], known: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Those of these plugins that the build, its default goal or its CI runs, each with the goals to call."""
    called = " ".join([*texts(poms["."], "build/defaultGoal"), *folder.ci.values()])
    for prefix, artifact in known.items():
        executions = [
            execution.findtext("id") or "default"
            for pom in poms.values()
            for plugin in plugins(pom, artifact, "build/plugins/plugin")
            for execution in plugin.iterfind("executions/execution")
            if {"check", "cmp"} & set(texts(execution, "goals/goal"))
            and execution.findtext("phase") != "none"
        ]
        # An execution's own configuration counts only when it is named.
        if named := [name for name in dict.fromkeys(executions) if re.fullmatch(r"[\w.-]+", name)]:
            yield prefix, " ".join(f"{prefix}:check@{name}" for name in named)
        elif executions or re.search(rf"(?<![\w-]){prefix}:(check|cmp)\b", called):
            yield prefix, f"{prefix}:check"


ECOSYSTEM = Maven()
