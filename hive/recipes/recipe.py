"""A recipe says how a project is set up and checked. docs/recipes.md describes each field."""

import posixpath
import re
from collections.abc import Collection, Iterable
from typing import Literal

from msgspec import Struct

from hive.recipes.globs import globs

STACK, DETECTION, SETUP_ROLE = "stack", "detection", "setup role"
# What is in these folders is shown, measured or tested by the project, and is none of its parts.
ASIDE = re.compile(
    r"(?i)(^|/)(\.[^/]+|_[^/]*|(.*[-_])?(examples?([-_][^/]*)?|samples?|demos?|fixtures?|templates?|bench(es|marks?)?)|docs?(_src)?"
    r"|website|playground|tests?|testing|testdata|e2e|fuzz|vendor|third[-_]party|node_modules|scripts|tools)(/|$)"
)
ALWAYS_GENERATED = (".DS_Store", ".env", "*.log", "*.db", "*.db-journal", "*.sqlite", "*.sqlite3")


class Check(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A build, a type check, a linter or a formatter."""

    name: str
    command: str
    files: tuple[str, ...] = ()  # if given, it runs only on the changed files that match, which are "$@"
    exclude: str = ""  # a regular expression for paths that it passes over
    tools: tuple[str, ...] = ()
    source: str = ""


class Service(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: Literal["postgres", "redis"]
    port: int = 0
    user: str = ""
    password: str = ""
    database: str = ""


class Part(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A folder with one toolchain. Commands run in `sh` in that folder, and paths are relative to it."""

    folder: str = ""
    ecosystem: str = ""
    requires: tuple[str, ...] = ()  # programs that must be on PATH
    tools: tuple[str, ...] = ()  # those that HIVE brings, such as "npm:pnpm@9"
    manifests: tuple[str, ...] = ()  # patterns: a change to one calls for a new set-up
    environment: dict[str, str] = {}
    install_environment: dict[str, str] = {}
    services: tuple[Service, ...] = ()

    setup: tuple[str, ...] = ()  # online, in the checkout, which keeps what they make
    outputs: tuple[str, ...] = ()  # patterns for what `setup` makes and later commands may make anew
    build: str = ""
    prepare: str = ""  # comes before each test command, while the services run
    test: str = ""
    test_some: str = ""  # runs the test files in "$@"
    list_tests: str = ""  # loads the tests and reports them without running any
    report: str = ""
    report_format: str = "junit"  # or "none", or one that the ecosystem reads
    checks: tuple[Check, ...] = ()
    formatters: tuple[Check, ...] = ()
    package: str = ""  # online: installs the project itself, for the last check
    smoke: str = ""  # then tries the changed files in "$@" in that installation

    add: str = ""  # online: declares the packages in "$@"
    add_dev: str = ""
    lock: str = ""  # online: brings the lock files up to the manifests
    lock_files: tuple[str, ...] = ()

    test_files: tuple[str, ...] = ()
    inline_tests: tuple[str, ...] = ()  # patterns for source files that may hold tests as well
    test_folders: tuple[str, ...] = ()  # if given, the only ones in which `test` looks
    test_pattern: str = ""
    test_example: str = ""
    canary: str = ""
    source_files: tuple[str, ...] = ("*", "!*.md", "!*.txt", "!*.json", "!*.toml", "!.*")
    runner_files: tuple[str, ...] = ()
    check_files: tuple[str, ...] = ()  # the checks' configuration, which only a plan may open to a task
    generated: tuple[str, ...] = ()
    coverage: str = ""
    coverage_packages: tuple[str, ...] = ()
    advice: str = ""  # for the roles

    # A stack fills $ENV once for all checkouts, in place of `setup`.
    install: str = ""
    source_environment: dict[str, str] = {}
    links: dict[str, str] = {}

    sources: dict[str, str] = {}  # by field: the file that it was read from
    unguarded: tuple[str, ...] = ()  # for people: what the project checks, and this part does not

    @property
    def label(self) -> str:
        return f"{self.folder}/ ({self.ecosystem})" if self.folder else self.ecosystem

    @property
    def is_weak(self) -> bool:
        return self.report_format == "none"

    def holds(self, path: str) -> bool:
        return not self.folder or path.startswith(f"{self.folder}/")

    def local(self, path: str) -> str:
        """A path from the repository's root, as seen from this part."""
        return path[len(self.folder) + 1 :] if self.folder else path

    def rooted(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, path))

    def matches(self, patterns: tuple[str, ...], path: str) -> bool:
        return bool(patterns) and self.holds(path) and globs(patterns).match_file(self.local(path))

    def matching(self, patterns: tuple[str, ...], paths: Iterable[str]) -> list[str]:
        local = (self.local(path) for path in paths if self.holds(path)) if self.folder else paths
        return list(map(self.rooted, globs(patterns).match_files(local))) if patterns else []

    def is_test(self, path: str) -> bool:
        return self.matches(self.test_files, path)

    def has_tests(self, paths: Collection[str]) -> bool:
        return bool(self.matching(self.test_files, paths) or self.matching(self.inline_tests, paths))

    def is_source(self, path: str) -> bool:
        return self.matches(self.source_files, path) and not self.is_test(path)

    def is_manifest(self, path: str) -> bool:
        return self.matches(self.manifests, path) or self.is_lock_file(path)

    def is_lock_file(self, path: str) -> bool:
        """A workspace's member names the one above it, as "../uv.lock"."""
        return self.matches(self.lock_files, path) or path in self._locks_above

    def manifests_in(self, paths: Collection[str]) -> list[str]:
        found = [*self.matching(self.manifests, paths), *self.matching(self.lock_files, paths)]
        return [*found, *(path for path in self._locks_above if path in paths)]

    @property
    def _locks_above(self) -> list[str]:
        return [self.rooted(name) for name in self.lock_files if name.startswith("../")]

    def configures_runner(self, path: str) -> bool:
        lowered = self.rooted(self.local(path).lower())
        return self.holds(path) and any(self.matches(self.runner_files, each) for each in (path, lowered))


class Recipe(Struct, frozen=True):
    parts: tuple[Part, ...]
    checks: tuple[Check, ...] = ()  # for the whole repository, run from its root
    formatters: tuple[Check, ...] = ()
    source: str = STACK  # or DETECTION, SETUP_ROLE, or a saved file's path
    unguarded: tuple[str, ...] = ()

    @property
    def is_stack(self) -> bool:
        return self.source == STACK

    @property
    def label(self) -> str:
        return ", ".join(part.label for part in self.parts)

    def part_of(self, path: str) -> Part | None:
        """The innermost part that claims the file, else the innermost one around it."""
        around = sorted((part for part in self.parts if part.holds(path)), key=lambda part: -len(part.folder))
        claiming = (p for p in around if p.is_test(path) or p.is_manifest(path) or p.is_source(path))
        return next(claiming, around[0] if around else None)

    def part_for(self, paths: Iterable[str]) -> Part:
        """The part that work on these files belongs to."""
        return next(filter(None, map(self.part_of, filter(None, paths))), self.parts[0])

    def owned(self, part: Part, paths: Iterable[str]) -> list[str]:
        return (
            list(paths)
            if self.parts == (part,) and not part.folder
            else [path for path in paths if self.part_of(path) == part]
        )

    def test_files(self, part: Part, paths: Iterable[str]) -> list[str]:
        return self.owned(part, part.matching(part.test_files, paths))

    def is_test(self, path: str) -> bool:
        return any(part.is_test(path) for part in self.parts)

    def is_source(self, path: str) -> bool:
        return any(part.is_source(path) for part in self.parts) and not self.is_test(path)

    def is_manifest(self, path: str) -> bool:
        return any(part.is_manifest(path) for part in self.parts)

    def is_lock_file(self, path: str) -> bool:
        return any(part.is_lock_file(path) for part in self.parts)

    def configures_runner(self, path: str) -> bool:
        return any(part.configures_runner(path) for part in self.parts)

    @property
    def ignored(self) -> tuple[str, ...]:
        """Patterns, from the repository's root, for the files that commands generate."""
        patterns = [
            f"/{part.folder}{pattern}" if part.folder and pattern.startswith("/") else pattern
            for part in self.parts
            for pattern in part.generated
        ]
        return tuple(dict.fromkeys([*patterns, *ALWAYS_GENERATED]))


def is_shown_only(test_file: str) -> bool:
    """Whether it belongs to an example, a fixture or the like, and so not to the project's own suite."""
    return bool(
        ASIDE.search(re.sub(r"(^|/)(tests?|testing|__tests__|spec)(?=/|$)", "", posixpath.dirname(test_file)))
    )
