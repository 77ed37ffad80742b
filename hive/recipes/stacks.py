"""A stack is the recipe and the scaffold for a new project. docs/recipes.md describes each field."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from hive.errors import UsageError
from hive.i18n import tr
from hive.recipes.recipe import Part, Recipe
from hive.settings.schema import Settings
from hive.workspace.trees import Tree

_REQUIRED = ("test", "test_files", "test_pattern", "test_example")
_VARIABLES = ("environment", "install_environment", "source_environment")
# A record with only these fields adds to a detected recipe, and does not replace it.
_ADDITIONS = {
    *_VARIABLES,
    "requires",
    "services",
    "extends",
    "keywords",
    "weak_keywords",
    "phrases",
    "detect",
    "scaffold",
}
_ADDITIONS |= {"advice", "readme_install", "readme_test"}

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


class Stack(Part, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """With a `test` command it is its own recipe. Without one, the recipe is detected from its scaffold."""

    name: str
    extends: str = ""
    existing_only: bool = False
    keywords: tuple[str, ...] = ()
    weak_keywords: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()  # patterns: an idea that has them all asks for this stack
    detect: dict[str, str] = {}
    scaffold: dict[str, str] = {}
    readme_install: tuple[str, ...] = ()
    readme_test: tuple[str, ...] = ()
    custom: bool = False  # the user changed how it installs or tests, so it outranks detection

    @property
    def label(self) -> str:
        return self.name

    @property
    def recipe(self) -> Recipe:
        return Recipe((self,))

    def fits(self, project: Tree) -> bool:
        return any(
            path in project and re.search(rule, project.text(path)) for path, rule in self.detect.items()
        )

    def files_for(self, project: str) -> dict[str, str]:
        """What a new project of this name starts with."""
        names = {"{name}": project, "{identifier}": re.sub(r"^(?=\d)", "app_", project.replace("-", "_"))}

        def filled(text: str) -> str:
            return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], text)

        ignored = "".join(f"{pattern}\n" for pattern in self.recipe.ignored)
        return {".gitignore": ignored} | {filled(path): filled(text) for path, text in self.scaffold.items()}


def load_stacks(settings: Settings, warn: Callable[[str], None]) -> dict[str, Stack]:
    """The user's stacks, then the built-in ones. A record may change a built-in one or `extend` it."""
    stacks = dict(built_in_stacks())
    for name, record in settings.stacks.items():
        try:
            stacks[name] = _stack(name, record, stacks, is_users=True)
        except (msgspec.ValidationError, re.error) as error:
            warn(tr("hive.json: stacks.{name} is ignored: {error}", name=name, error=error))
    return dict(sorted(stacks.items(), key=lambda item: item[0] not in settings.stacks))


@cache
def built_in_stacks() -> dict[str, Stack]:
    stacks: dict[str, Stack] = {}
    for file in ("python", "node", "web", "compiled"):
        records = msgspec.toml.decode((Path(__file__).with_name("built_in") / f"{file}.toml").read_bytes())
        for name, record in records.items():
            stacks[name] = _stack(name, record, stacks, is_users=False)
    return stacks


def _stack(name: str, record: dict[str, Any], known: dict[str, Stack], *, is_users: bool) -> Stack:
    parent = known.get(str(record.get("extends", name)))
    if "extends" in record and not parent:
        raise msgspec.ValidationError(tr("it extends {name}, which is no stack", name=record["extends"]))
    if parent and not parent.test and "test" in record:
        parent = None  # a whole stack of the user's, which only shares its name with a built-in one
    fields = {**(msgspec.structs.asdict(parent) if parent else {}), **record, "name": name}
    for table in _VARIABLES:
        if parent and isinstance(record.get(table), dict):
            fields[table] = getattr(parent, table) | record[table]
    if is_users and not parent and (missing := [field for field in _REQUIRED if field not in record]):
        raise msgspec.ValidationError(tr("it lacks `{field}`", field=missing[0]))
    fields["custom"] = bool(parent and parent.custom) or (is_users and not record.keys() <= _ADDITIONS)
    stack = msgspec.convert(fields, Stack)
    for pattern in (stack.test_pattern, *stack.phrases, *stack.detect.values()):
        re.compile(pattern)
    return stack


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
        by_language = max(candidates, key=lambda candidate: _wish_for(candidate, idea))
        return _described(candidates, idea, by_language) or by_language

    def wish(candidate: Stack) -> tuple[int, int]:
        return max(_wish_for(candidate, idea), _wish_for(stacks.get(candidate.extends, candidate), idea))

    return max(candidates, key=wish)


def _described(stacks: list[Stack], idea: str, by_language: Stack) -> Stack | None:
    """The one with most phrases, all in the idea. One phrase may be just the subject of a program in another language."""
    plainness = _wish_for(by_language, idea)[0]
    if by_language.custom and plainness:
        return None
    described = (
        stack
        for stack in stacks
        if stack.phrases and all(re.search(phrase, idea, re.IGNORECASE) for phrase in stack.phrases)
        if plainness < 2 or len(stack.phrases) > 1 or stack.ecosystem == by_language.ecosystem
    )
    return max(described, key=lambda stack: len(stack.phrases), default=None)


def _wish_for(stack: Stack, idea: str) -> tuple[int, int]:
    """How plainly the idea asks for this stack, and how early. A language may be just its subject."""
    wishes = [(0, 0)]
    for word in (*stack.keywords, *stack.weak_keywords):
        edge = "(?<![A-Za-z])" if word[:1].isalnum() else ""
        for found in re.finditer(rf"{edge}{re.escape(word)}(?![A-Za-z])", idea, re.IGNORECASE):
            before, after = idea[max(0, found.start() - 30) : found.start()], idea[found.end() :][:40]
            if found[0] == "go" and not re.search(r"\b(in|using|with|an?|language:) $", before, re.I):
                continue  # the verb
            if _WRITTEN_IN.search(before):
                wishes.append((3, -found.start()))
            elif (_IN.search(before) and _CLAUSE_ENDS.match(after)) or (
                _PRODUCT.match(after) and not _ONE_OF_MANY.search(before)
            ):
                wishes.append((2, -found.start()))
            elif word in stack.keywords or before.endswith("$ "):
                wishes.append((1, 0))
    return max(wishes)
