"""Where a project keeps its tests, and how it names them."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hive.recipes.ecosystems.node.project import Package
from hive.recipes.ecosystems.node.runners import RunnerCall
from hive.recipes.globs import globs
from hive.recipes.recipe import is_shown_only

ENDINGS = ("[jt]s", "[cm][jt]s", "[jt]sx")
NAMED = tuple(f"*.{mark}.{ending}" for mark in ("test", "spec") for ending in ENDINGS)
_USUAL = (*NAMED, *(f"**/__tests__/**/*.{ending}" for ending in ENDINGS), "/test.[jt]s")
_NEVER = ("!*.d.ts", "!**/node_modules/**")
_PERHAPS = re.compile(r"((^|/)(tests?|specs?)/.*|(^|[/._-])(tests?|spec)|(^|/)test-[^/]*)\.[cm]?[jt]sx?$")
_DECLARES = re.compile(r"(?m)^\s*(await |t\.)?(describe|it|test|suite|tape)(\.\w+)*\s*\(\s*[\"'`]")
_IN_A_BROWSER = re.compile(r"""(from |require\()["']@playwright/test["']|\bcy\.(visit|get)\(""")
_BROWSER_TOOLS = {"@playwright/test", "cypress"}
_BUILT = re.compile(r"""["'`]((?:\.\./)+(?:dist|build|lib|out))(?=["'`/])""")
_MOST_READ = 300


@dataclass(frozen=True)
class Layout:
    root: Package

    @cached_property
    def browser_tests(self) -> list[str]:
        folder = self.root.folder
        if not any(_BROWSER_TOOLS & package.dependencies for package in (self.root, *self.root.members)):
            return []
        texts = self._texts([*folder.glob(*_USUAL, "*.cy.*", "*.e2e.*", *_NEVER), *self._unmarked])
        return [path for path, text in texts.items() if _IN_A_BROWSER.search(text) and "vitest" not in text]

    @cached_property
    def browser_patterns(self) -> list[str]:
        """A folder in which Playwright's or Cypress's tests are, or the files where it holds others too."""
        browser = set(self.browser_tests)
        others = {posixpath.dirname(path) for path in self.root.folder.glob(*NAMED) if path not in browser}
        places = (
            path
            if (home := posixpath.dirname(path)) in others or not _PERHAPS.search(f"{home}/a.js")
            else f"{home}/*"
            for path in self.browser_tests
        )
        return sorted(set(places))

    @cached_property
    def patterns(self) -> tuple[str, ...]:
        """Names such as test/router.js count only where the project has tests that are named so."""
        found = []
        for path, text in self._texts(self._unmarked).items():
            if _DECLARES.search(text):
                home, file = posixpath.split(path)
                mark = re.search(r"([._-](tests?|spec)|^tests?)\.\w+$", file)
                beside = f"/{_literal(home)}/" if home else "/"
                name = f"{'test-' * file.startswith('test-')}*{posixpath.splitext(file)[1]}"
                found.append(("*" * bool(mark[2]) + mark[0]) if mark else beside + name)
        left_out = (
            f"!/{_literal(each.removesuffix('*'))}{'*' * each.endswith('*')}"
            for each in self.browser_patterns
        )
        return (*_USUAL, *sorted(set(found)), *left_out, *_NEVER)

    @cached_property
    def tests(self) -> dict[str, str]:
        """A sample of the project's own test files, with their text."""
        paths = self.root.folder.glob(*self.patterns)
        return self._texts([path for path in paths if not is_shown_only(path)])

    @property
    def is_typescript(self) -> bool:
        return any("tsconfig.json" in package.folder for package in (self.root, *self.root.members))

    def test_files(self, suites: Sequence[RunnerCall]) -> tuple[str, ...]:
        """With the folders that a runner takes every file from, though they be empty as yet."""
        folders = [
            suite.step.package.placed(spec)
            for suite in suites
            for spec in suite.specs
            if posixpath.basename(spec) in ("test", "tests")
        ]
        more = [f"/{_literal(folder)}/*.{ending}" for folder in folders for ending in ENDINGS[:2]]
        return tuple(dict.fromkeys((*more, *self.patterns)))

    def example(self, suites: Sequence[RunnerCall]) -> str:
        real = [path for path, text in self.tests.items() if _DECLARES.search(text)]
        if real:
            endings = (re.search(r"([._-](test|spec)s?)?\.\w+$", posixpath.basename(path)) for path in real)
            shapes = Counter(
                (posixpath.dirname(path), end[0]) for path, end in zip(real, endings, strict=True) if end
            )
            home, ending = shapes.most_common(1)[0][0]
            is_named = globs(self.patterns).match_file(posixpath.join(home, f"a{ending}"))
            return posixpath.join(home, "{name}" + (ending if is_named else f".test{ending}"))
        package = suites[0].step.package if suites else self.root
        roots = [root for suite in suites[:1] for root in suite.roots if root != "."]
        taken = {path.partition("/")[0] for path in self.browser_tests}
        home = next(name for name in (*roots, "tests", "unit") if name not in taken)
        ending = ("ts" if self.is_typescript else "js") + "x" * ("react" in package.dependencies)
        return package.placed(f"{home}/{{name}}.test.{ending}")

    def uses_build(self) -> bool:
        """Whether the tests reach for files that only a build makes."""
        packages = (self.root, *self.root.members)
        reached = {
            posixpath.normpath(posixpath.join(posixpath.dirname(path), found))
            for path, text in self.tests.items()
            for found in _BUILT.findall(text)
        }
        places = {package.place for package in packages}
        if any((posixpath.dirname(path) or ".") in places and not self.root.holds(path) for path in reached):
            return True
        # What an installation built would load, and be out of date after the first change.
        building = [each for each in packages if {"prepare", "postinstall", "prepublish"} & _building(each)]
        needed = {name for each in packages for name in each.dependencies}
        if self.root not in building:
            return any(each.manifest.get("name") in needed for each in building)
        main = str(self.root.manifest.get("main", "."))
        is_built = (
            not (self.root.holds(main) or self.root.holds(f"{main}.js")) or "main" not in self.root.manifest
        )
        own = rf"""["'](\.\.(/\.\.)*/?|{re.escape(str(self.root.manifest.get("name")))})["']"""
        return bool(self.root.members) or (
            is_built and any(re.search(own, text) for text in self.tests.values())
        )

    @cached_property
    def _unmarked(self) -> list[str]:
        usual = globs((*_USUAL, "*.d.ts", "node_modules/"))
        perhaps = filter(_PERHAPS.search, self.root.folder.files)
        return [path for path in perhaps if not (usual.match_file(path) or is_shown_only(path))]

    def _texts(self, paths: Sequence[str]) -> dict[str, str]:
        """Of many files, a few from each folder."""
        seen: Counter[str] = Counter()
        sample = []
        for path in paths:
            seen[home := posixpath.dirname(path)] += 1
            if len(paths) <= _MOST_READ or seen[home] <= 5:
                sample.append(path)
        return dict(self.root.folder.texts(list(dict.fromkeys(sample))[: 5 * _MOST_READ]))


def _building(package: Package) -> set[str]:
    builds = re.compile(r"build|compile|tsc|tsup|tshy|rollup")
    return {name for name, text in package.scripts.items() if builds.search(text)}


def _literal(path: str) -> str:
    return re.sub(r"([\\*?\[\]])", r"\\\1", path)
