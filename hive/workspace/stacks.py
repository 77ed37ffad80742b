"""A stack is a record: how to install, build and test one kind of project."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from pathspec import GitIgnoreSpec

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.schema import Settings
from hive.workspace.trees import Tree

ALWAYS_GENERATED = (".DS_Store", ".env", "*.log", "*.db", "*.db-journal", "*.sqlite", "*.sqlite3")


class Stack(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Commands run in `sh`, in the project's root. docs/stacks.md describes each field."""

    name: str
    test: str
    test_files: tuple[str, ...]
    test_pattern: str
    test_example: str
    requires: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    detect: dict[str, str] = {}
    manifests: tuple[str, ...] = ()
    scaffold: dict[str, str] = {}
    install: str = ""
    build: str = ""
    package: str = ""
    report: str = ""
    environment: dict[str, str] = {}
    source_environment: dict[str, str] = {}
    links: dict[str, str] = {}
    canary: str = ""
    runner_files: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()
    advice: str = ""
    readme_install: tuple[str, ...] = ()
    readme_test: tuple[str, ...] = ()

    def is_test(self, path: str) -> bool:
        return _globs(self.test_files).match_file(path)

    def configures_runner(self, path: str) -> bool:
        return _globs(self.runner_files).match_file(path.lower()) or _globs(self.runner_files).match_file(
            path
        )

    @property
    def ignored(self) -> tuple[str, ...]:
        return (*self.generated, *ALWAYS_GENERATED)


@cache
def _globs(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)


def load_stacks(settings: Settings, warn: Callable[[str], None]) -> dict[str, Stack]:
    """The user's stacks, then the built-in ones. A record may change a built-in one or `extend` it."""
    records = msgspec.toml.decode(Path(__file__).with_name("stacks.toml").read_bytes())
    stacks: dict[str, Stack] = {}
    for name, record in [*records.items(), *settings.stacks.items()]:
        parent = stacks.get(str(record.get("extends", name)))
        fields = {**(msgspec.structs.asdict(parent) if parent else {}), **record, "name": name}
        fields.pop("extends", None)
        try:
            stack = msgspec.convert(fields, Stack)
            for pattern in (stack.test_pattern, *stack.detect.values()):
                re.compile(pattern)
        except (msgspec.ValidationError, re.error) as error:
            warn(tr("hive.json: stacks.{name} is ignored: {error}", name=name, error=error))
        else:
            stacks[name] = stack
    return dict(sorted(stacks.items(), key=lambda item: item[0] not in settings.stacks))


def choose_stack(stacks: dict[str, Stack], named: str, project: Tree, idea: str) -> Stack:
    """The named stack, else the one whose files the project has, else the first that the idea mentions."""
    if named:
        if named.lower() not in stacks:
            raise UsageError(
                tr("There is no stack {name!r}. Choose one of: {names}.", name=named, names=", ".join(stacks))
            )
        return stacks[named.lower()]
    for stack in stacks.values():
        if any(
            path in project and re.search(rule, project.text(path)) for path, rule in stack.detect.items()
        ):
            return stack
    mentions = [
        (found.start(), name)
        for name, stack in stacks.items()
        for word in stack.keywords
        if (found := re.search(rf"(?<![A-Za-z]){re.escape(word)}(?![A-Za-z])", idea, re.IGNORECASE))
    ]
    return stacks[min(mentions)[1] if mentions else "python"]
