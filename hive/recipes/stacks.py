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

_WRITTEN_IN = re.compile(
    r"\b(written|write it|implemented|implement it|build it) in $|\b(language|stack): *$", re.I
)
_IN = re.compile(r"(\b(in|using|use|with) (plain |pure |vanilla |modern )?|用 ?|\()$", re.I)
_CLAUSE_ENDS = re.compile(
    r"( v?(\d\d|\d\.\d+)\+?)?( *($|[\n,;:()+/]|\.(?!\w)|[^\x00-\x7f])| (that|which|with|using|and|to|for)\b)",
    re.I,
)
_PRODUCT = re.compile(
    r"( v?[\d.]+)?[ -](web |rest |http )?"
    r"(cli|command[- ]line|script|app|application|library|package|module|server|service|api|backend|tool|program|project)\b",
    re.I,
)
_ONE_OF_MANY = re.compile(r"\b(each|every|per|any) $", re.I)


class Stack(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Commands run in `sh`, in the project's root. docs/stacks.md describes each field."""

    name: str
    test: str
    test_files: tuple[str, ...]
    test_pattern: str
    test_example: str
    extends: str = ""
    existing_only: bool = False
    requires: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    weak_keywords: tuple[str, ...] = ()
    detect: dict[str, str] = {}
    manifests: tuple[str, ...] = ()
    scaffold: dict[str, str] = {}
    install: str = ""
    build: str = ""
    package: str = ""
    report: str = ""
    source_files: tuple[str, ...] = ("*", "!*.md", "!*.txt", "!*.json", "!*.toml", "!.*")
    coverage: str = ""
    coverage_packages: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    install_environment: dict[str, str] = {}
    source_environment: dict[str, str] = {}
    links: dict[str, str] = {}
    canary: str = ""
    runner_files: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()
    advice: str = ""
    readme_install: tuple[str, ...] = ()
    readme_test: tuple[str, ...] = ()

    def fits(self, project: Tree) -> bool:
        return any(
            path in project and re.search(rule, project.text(path)) for path, rule in self.detect.items()
        )

    def is_test(self, path: str) -> bool:
        return _globs(self.test_files).match_file(path)

    def is_source(self, path: str) -> bool:
        return _globs(self.source_files).match_file(path) and not self.is_test(path)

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
        try:
            if "extends" in record and not parent:
                raise msgspec.ValidationError(
                    tr("it extends {name}, which is no stack", name=record["extends"])
                )
            stack = msgspec.convert(fields, Stack)
            for pattern in (stack.test_pattern, *stack.detect.values()):
                re.compile(pattern)
        except (msgspec.ValidationError, re.error) as error:
            warn(tr("hive.json: stacks.{name} is ignored: {error}", name=name, error=error))
        else:
            stacks[name] = stack
    return dict(sorted(stacks.items(), key=lambda item: item[0] not in settings.stacks))


def choose_stack(stacks: dict[str, Stack], named: str, project: Tree, idea: str) -> Stack:
    """The named stack, else one whose files the project has, else the one that the idea asks for."""
    if named:
        name = named.lower()
        known_as = (stack for stack in stacks.values() if name in (*stack.keywords, *stack.weak_keywords))
        if not (stack := stacks.get(name) or next(known_as, None)):
            raise UsageError(
                tr("There is no stack {name!r}. Choose one of: {names}.", name=named, names=", ".join(stacks))
            )
        if stack.existing_only and not stack.fits(project):
            raise UsageError(
                tr(
                    "The {name} stack is for projects that use it already. Give one with --in.",
                    name=stack.name,
                )
            )
        return stack
    detected = [stack for stack in stacks.values() if stack.fits(project)]
    parents = {stack.extends for stack in detected}
    candidates = [stack for stack in detected if stack.name not in parents]
    if not candidates:
        candidates = [stacks["python"], *(stack for stack in stacks.values() if not stack.existing_only)]
        return max(candidates, key=lambda candidate: _wish_for(candidate, idea))

    def wish(candidate: Stack) -> tuple[int, int]:
        return max(_wish_for(candidate, idea), _wish_for(stacks.get(candidate.extends, candidate), idea))

    return max(candidates, key=wish)


def _wish_for(stack: Stack, idea: str) -> tuple[int, int]:
    """How plainly the idea asks for this stack, and how early. A language may be just its subject."""
    wishes = [(0, 0)]
    for word in (*stack.keywords, *stack.weak_keywords):
        edge = "(?<![A-Za-z])" if word[:1].isalnum() else ""
        for found in re.finditer(rf"{edge}{re.escape(word)}(?![A-Za-z])", idea, re.IGNORECASE):
            before, after = idea[max(0, found.start() - 30) : found.start()], idea[found.end() :][:40]
            if _WRITTEN_IN.search(before):
                wishes.append((3, -found.start()))
            elif (_IN.search(before) and _CLAUSE_ENDS.match(after)) or (
                _PRODUCT.match(after) and not _ONE_OF_MANY.search(before)
            ):
                wishes.append((2, -found.start()))
            elif word in stack.keywords or before.endswith("$ "):
                wishes.append((1, 0))
    return max(wishes)
