"""A test runner's call in a script, made into commands that report each test."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from hive.recipes.ecosystems.node.project import without_braces
from hive.recipes.ecosystems.node.scripts import ScriptStep, program_of, unquoted
from hive.recipes.folders import strings, table

_PROGRAMS = {
    "vitest": "vitest",
    "jest": "jest",
    "mocha": "mocha",
    "_mocha": "mocha",
    "ts-mocha": "mocha",
    "ava": "ava",
    "tape": "tape",
}
_AROUND_JEST = ("react-scripts", "craco", "react-app-rewired", "tsdx", "dts")
_STARTERS = ("node", "tsx", "ts-node", "babel-node", "dotenv", "dotenvx", "env-cmd")
NODE_TEST = (
    "--test --test-reporter=dot --test-reporter-destination=stdout "
    '--test-reporter="$HELPERS/node-reporter.mjs" --test-reporter-destination="$REPORT"'
)
NODE_LIST = '--require "$HELPERS/node-list.cjs"'
_NOTHING = "'^no test has this name$'"
# The options that stand alone. Any other is taken to own the word after it.
_ALONE = {
    "vitest": r"run|watch|w|ui|open|coverage(\.(enabled|all))?|globals|dom|silent|update|u|passWithNoTests|isolate"
    r"|typecheck(\.(only|enabled))?|logHeapUsage|allowOnly|hideSkippedTests|threads|single-?[tT]hread|color|changed",
    "jest": r"ci|coverage|collectCoverage|watch(All)?|verbose|silent|runInBand|i|forceExit|detect\w+|passWithNoTests"
    r"|colors?|bail|b|cache|watchman|logHeapUsage|updateSnapshot|u|onlyChanged|o|notify|json|expand|e|noStackTrace"
    r"|errorOnDeprecated|runTestsByPath|(clear|reset|restore)Mocks|randomize|useStderr|run-in-band|force-exit",
    "mocha": r"recursive|exit|bail|b|watch|w|check-leaks|colors?|c|C|parallel|p|forbid-\w+|full-trace|sort|S|invert|i"
    r"|inline-diffs|async-only|A|allow-uncaught|delay|diff|growl|G|paths|trace-\w+|throw-deprecation|expose-gc"
    r"|experimental-.*|harmony.*|enable-source-maps|fail-zero|type-check",
    "node": r"(?!(r|C|require|import|loader|experimental-loader|conditions|env-file|tsconfig|disable-warning"
    r"|test-(reporter.*|concurrency|timeout|\w+-pattern|shard|isolation|global-setup|coverage-\w+))$).*",
    "ava": r"serial|s|verbose|v|watch|w|fail-fast|tap|t|color|update-snapshots|u",
    "tape": r"strict",
}
# Those that watch, measure, stop early, report or rewrite snapshots.
_DROPPED = {
    "vitest": r"run|watch|w|ui|open|coverage.*|bail|reporters?|outputFile.*|update|u|changed|passWithNoTests",
    "jest": r"ci|(collect)?[cC]overage.*|watch(All)?|bail|b|reporters|json|outputFile|updateSnapshot|u|onlyChanged|o"
    r"|notify|passWithNoTests|testResultsProcessor|cacheDirectory",
    "mocha": r"watch.*|w|bail|b|reporter(-options?)?|R|O|parallel|p|jobs|j|growl|G",
    "node": r"test|watch|test-reporter.*|experimental-test-coverage|test-coverage-.*|test-update-snapshots",
    "ava": r"watch|w|fail-fast|tap|t|verbose|v|update-snapshots|u",
    "tape": r"",
}
# These own every word up to the next option.
_JEST_LISTS = r"\w*[pP]rojects|roots|testMatch|\w+IgnorePatterns|setupFiles\w*|\w*[rR]eporters|module(Paths|Directories)"
_FILE_FILTERS = r"testPathPatterns?|runTestsByPath|spec"
_MOCHA_FILES = (
    ".mocharc.json",
    ".mocharc.jsonc",
    ".mocharc.yml",
    ".mocharc.yaml",
    ".mocharc.js",
    ".mocharc.cjs",
)


@dataclass(frozen=True)
class RunnerCall:
    runner: str  # "node" is node:test
    step: ScriptStep
    start: int  # the number of its words that start the runner
    needs_files: bool = False  # it is to be given every test file, rather than look for them

    @cached_property
    def _arguments(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each option's name with its words. A file or a pattern has no name."""
        words = [word for word in self.step.words[self.start :] if word != "--"]
        if self.runner == "vitest" and words[:1] in (["run"], ["watch"], ["dev"]):
            del words[0]
        return list(_options(words, _ALONE[self.runner], _JEST_LISTS if self.runner == "jest" else ""))

    @property
    def speaks_tap(self) -> bool:
        return self.runner in ("ava", "tape")

    @property
    def is_narrowed(self) -> bool:
        """Whether it runs only a piece of what the runner is configured for."""
        narrowing = rf"|config|c|project|selectProjects|dir|root|t|testNamePattern|grep|g|{_FILE_FILTERS}"
        return any(re.fullmatch(narrowing, name) for name, _ in self._arguments)

    @cached_property
    def specs(self) -> list[str]:
        """The files, folders and patterns that it is given, where these are all that it runs."""
        given = self._values_of("spec", "")
        if self.runner == "mocha":
            given = [*given, *self._mocha_specs()] or ["test"]
        if self.runner in ("vitest", "jest") or any(re.search(r"[$`]", each) for each in given):
            return []
        return [posixpath.normpath(each) for each in without_braces(given) if each]

    @property
    def roots(self) -> list[str]:
        """The folders of the `specs`."""
        plain = (re.split(r"[^/]*[*?\[(]|[^/]*\.[cm]?[jt]sx?$", spec)[0] for spec in self.specs)
        return list(dict.fromkeys(root.rstrip("/") or "." for root in plain))

    @property
    def scope(self) -> str:
        inside = [root for root in self.roots if not root.startswith(("/", ".."))]
        return self.step.package.placed(posixpath.commonpath(inside) if inside else ".")

    @property
    def whole(self) -> str:
        return self._with_files(self._command())

    @property
    def some(self) -> str:
        """Mocha adds the files that it is given to the configured ones, so its reporter has to choose."""
        if self.runner == "mocha":
            return self._command(before="""HIVE_ONLY="$(printf '%s\\n' "$@")\"""", after='"$@"')
        return self._command(files='--runTestsByPath "$@"' if self.runner == "jest" else '"$@"')

    @property
    def listing(self) -> str:
        if self.runner == "node":
            return self._with_files(self._command(flags=NODE_LIST))
        flags = "" if self.runner == "mocha" else f"--testNamePattern={_NOTHING}"
        return self._command(before="HIVE_LIST=1", flags=flags, without="t|testNamePattern" if flags else "")

    def coverage(self, dependencies: set[str]) -> str:
        """Where the runner measures it by itself."""
        if self.runner == "jest":
            flags = "--coverage --coverageReporters=lcovonly --coverageThreshold='{}'"
            return self.whole.replace("--coverage=false", f'{flags} --coverageDirectory="${{LCOV%/*}}"')
        if self.runner == "vitest" and any(name.startswith("@vitest/coverage-") for name in dependencies):
            flags = '--coverage.enabled --coverage.reporter=lcovonly --coverage.reportsDirectory="${LCOV%/*}"'
            return self.whole.replace("--coverage.enabled=false", flags)
        return ""

    def _values_of(self, option: str, *others: str) -> list[str]:
        given = (words[-1] for name, words in self._arguments if name in (option, *others))
        return [unquoted(word).removeprefix(f"--{option}=") for word in given]

    def _with_files(self, command: str) -> str:
        return with_every_file(command) if self.needs_files else command

    def _command(
        self, *, before: str = "", flags: str = "", files: str = "", after: str = "", without: str = ""
    ) -> str:
        dropped = "|".join(filter(None, (_DROPPED[self.runner], without, files and _FILE_FILTERS)))
        kept = [
            words for name, words in self._arguments if name and not re.fullmatch(f"(no-)?({dropped})", name)
        ]
        options = [word for words in kept for word in words]
        given = [files] if files else [words[0] for name, words in self._arguments if not name]
        start, own = self.step.words[: self.start], self._own_flags()
        # Node reads no option after a file, and one of Jest's would take the files for its own values.
        middle = [*options, own, flags, *given] if self.runner == "node" else [*given, *options, own, flags]
        subcommand = "run" if self.runner == "vitest" else ""
        return " ".join(filter(None, (before, *self.step.variables, *start, subcommand, *middle, after)))

    def _own_flags(self) -> str:
        folder = self.step.package.folder
        files = folder.glob("/vite*.config.*", "/jest.config.*", "/package.json")
        bails = any(re.search(r"""\bbail["']?\s*:""", folder.text(name)) for name in files)
        no_bail = "--bail=0 " if bails else ""
        preloaded = "".join(f"--require {shlex.quote(module)} " for module in self.step.preloaded)
        return {
            "vitest": f"{no_bail}--coverage.enabled=false --passWithNoTests "
            '--reporter=default --reporter="$HELPERS/vitest-reporter.mjs"',
            "jest": f'{no_bail}--ci --coverage=false --passWithNoTests --cacheDirectory="$BUILD_CACHE/jest" '
            '--reporters=default --reporters="$HELPERS/jest-reporter.cjs"',
            "mocha": f'{preloaded}--reporter "$HELPERS/mocha-reporter.cjs"',
            "node": preloaded + NODE_TEST,
            "ava": '--tap | tee "$REPORT"',
            "tape": '| tee "$REPORT"',
        }[self.runner]

    def _mocha_specs(self) -> list[str]:
        package = self.step.package
        name = package.folder.first(*self._values_of("config"), *_MOCHA_FILES)
        if name.endswith("js"):
            listed = re.search(r"""\bspec["']?\s*:\s*(\[[^\]]*\]|.*)""", package.folder.text(name))
            return re.findall(r"""["']([^"']+)["']""", listed[1]) if listed else []
        read = package.folder.yaml if name.endswith("ml") else package.folder.json
        return strings((read(name) if name else table(package.manifest, "mocha")).get("spec"))


def suite_of(step: ScriptStep) -> RunnerCall | None:
    values = step.values
    if step.program in _AROUND_JEST and values[1:2] == ["test"]:
        return RunnerCall("jest", step, 2)
    if step.program in ("node", "tsx") and "--test" in values:
        return RunnerCall("node", step, 1)
    for at, word in enumerate(step.words if step.program in _STARTERS else step.words[:1]):
        is_program = at == 0 or "node_modules" in word or word in _PROGRAMS
        # A script may start the runner by a file in its package, in order to give Node a flag.
        inside = re.search(r"node_modules/([^/]+)/.*\b(cli|bin)\b", word)
        runner = _PROGRAMS.get(program_of(word)) or _PROGRAMS.get(inside[1] if inside else "")
        if is_program and runner:
            is_other = values[at + 1 : at + 2] in (["bench"], ["typecheck"]) and runner == "vitest"
            return None if is_other else RunnerCall(runner, step, at + 1)
    return None


def with_every_file(command: str) -> str:
    return f'xargs -0 {command} < "$TEST_LIST"'


def joined(suites: Sequence[RunnerCall], kind: str) -> str:
    """One command for all the suites. `kind` is "whole", "some" or "listing"."""
    if len(suites) == 1 and suites[0].step.package.place == ".":
        return str(getattr(suites[0], kind))
    rows = [shlex.join((suite.step.package.place, suite.scope, getattr(suite, kind))) for suite in suites]
    return " \\\n  ".join(('node "$HELPERS/suites.cjs"', *rows, *(['-- "$@"'] if kind == "some" else [])))


def _options(words: list[str], alone: str, lists: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    while words:
        word = words.pop(0)
        value = unquoted(word)
        name = value.lstrip("-").partition("=")[0] if value.startswith("-") else ""
        following = unquoted(words[0]) if words else "-"
        stands_alone = re.fullmatch(f"no-.*|{alone}", name) and not re.fullmatch(r"true|false|\d+", following)
        has_value = name and "=" not in value and not following.startswith("-") and not stands_alone
        values = [words.pop(0)] if has_value else []
        while name and re.fullmatch(lists, name) and words and not words[0].startswith("-"):
            values.append(words.pop(0))
        yield name, (word, *values)
