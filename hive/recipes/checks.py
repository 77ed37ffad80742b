"""Running the project's own build, type check, linters and formatters."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from hive import limits
from hive.recipes.checkouts import Checkout, InstallError
from hive.recipes.environments import Environments
from hive.recipes.recipe import Check, Part, Recipe
from hive.storage.records import Changes
from hive.workspace.trees import Tree

_NOT_FOUND = (126, 127)
_ALARM = re.compile(r"(?i)\b(error|warning|warn)\b")
_PATH = re.compile(r"[\w./@-]+\.\w+")
_TALLY = re.compile(
    r"(?i)(?<![:\d])\d+ (problem|error|warning|issue|file|violation|previous error)s?\b|\d+(\.\d+)? ?m?s\b|\.log\b"
)
# So that each finding is one line.
_PLAIN_OUTPUT = {"NO_COLOR": "1", "RUFF_OUTPUT_FORMAT": "concise"}


@dataclass(frozen=True)
class Verdict:
    passed: bool
    output: str
    ran: bool = True  # False if its tool is not to be had, or it had no file to look at
    is_complete: bool = True  # False if it stopped at its first failure, which would hide any other


@dataclass(frozen=True)
class PlacedCheck:
    check: Check
    part: Part | None  # None: for the whole repository

    @property
    def name(self) -> str:
        return (
            f"{self.part.folder}/: {self.check.name}" if self.part and self.part.folder else self.check.name
        )

    def files(self, paths: Collection[str], tree: Tree) -> list[str]:
        """Those of these paths that it is to be given."""
        found = (self.part or Part()).matching(self.check.files, paths)
        regular = (path for path in found if tree.entries.get(path, "").startswith("100"))
        return [path for path in regular if not (self.check.exclude and re.search(self.check.exclude, path))]

    def concerns(self, changed: Collection[str], tree: Tree) -> bool:
        if self.check.files:
            return bool(self.files(changed, tree))
        return any(not self.part or self.part.holds(path) for path in changed)

    def run(
        self, environments: Environments, checkout: Checkout, tree: Tree, changed: Collection[str]
    ) -> Verdict:
        if self.check.files and not self.files(changed, tree):
            return Verdict(True, "", ran=False)
        try:
            checkout = environments.with_tools(
                checkout.at(self.part) if self.part else checkout, self.check.tools, tree
            )
        except InstallError as error:
            return Verdict(False, str(error), ran=False)
        local = [(self.part or Part()).local(path) for path in self.files(changed, tree)]
        arguments = [f"./{path}" if path.startswith(("-", "@")) else path for path in local]
        done = checkout.patient(self.name).run(self.check.command, *arguments, **_PLAIN_OUTPUT)
        output = checkout.tidy(done.output).strip() + ("\nerror: it did not end" if done.timed_out else "")
        return Verdict(done.ok, output, ran=done.code not in _NOT_FOUND)


def run_on_everything(
    check: PlacedCheck, environments: Environments, checkout: Checkout, tree: Tree
) -> Verdict:
    files, most = (
        check.files(tree.entries, tree),
        limits.CHANGED_FILES,
    )  # a command line has room for only so many
    verdicts = (
        check.run(environments, checkout, tree, files[at : at + most])
        for at in range(0, len(files) or 1, most)
    )
    return next((verdict for verdict in verdicts if not verdict.passed), Verdict(True, ""))


class Installation(PlacedCheck):
    """Installing the project as its user would, and trying the changed files there."""

    def run(
        self, environments: Environments, checkout: Checkout, tree: Tree, changed: Collection[str]
    ) -> Verdict:
        assert self.part
        try:
            environments.online(checkout, self.part).install(self.part.package)
        except InstallError as error:
            return Verdict(False, str(error), is_complete=False)
        sources = [self.part.local(path) for path in changed if path in tree and self.part.is_source(path)]
        done = checkout.at(self.part).patient().run(self.part.smoke, *sources)
        return Verdict(done.ok, checkout.tidy(done.output).strip())


def installations_of(recipe: Recipe) -> list[PlacedCheck]:
    """A stack's last check runs its tests on the installed project instead."""
    packaged = () if recipe.is_stack else (part for part in recipe.parts if part.package)
    return [Installation(Check("install", part.package), part) for part in packaged]


def checks_of(recipe: Recipe) -> Iterator[PlacedCheck]:
    yield from (PlacedCheck(check, None) for check in recipe.checks)
    yield from (PlacedCheck(check, part) for part in recipe.parts for check in part.checks)


def formatters_of(recipe: Recipe) -> Iterator[PlacedCheck]:
    yield from (PlacedCheck(check, part) for part in recipe.parts for check in part.formatters)
    yield from (PlacedCheck(check, None) for check in recipe.formatters)


def findings(output: str, paths: Collection[str]) -> list[str]:
    """The lines that complain of something. One that names no file gets the one that was named last."""
    names, found, file = {path.rpartition("/")[2] for path in paths}, [], ""
    for line in map(str.strip, output.splitlines()):
        named = [word for word in _PATH.findall(line) if word.rpartition("/")[2] in names]
        if named == [line]:
            file = line
        if (named or _ALARM.search(line)) and not (_TALLY.search(line) and not named):
            found.append(line if named else f"{file} {line}".strip())
    return found


def new_findings(after: str, before: str, paths: Collection[str]) -> list[str]:
    """A finding is the same one after its line has moved, so numbers do not count."""
    old, new = Counter(map(_gist, findings(before, paths))), []
    for line in findings(after, paths):
        old[_gist(line)] -= 1
        if old[_gist(line)] < 0:
            new.append(line)
    return new


def formatted(environments: Environments, tree: Tree, base: Tree, changed: Collection[str]) -> Changes:
    """What the formatters make of those changed files that are new, or that they would not have touched before."""
    due = [each for each in formatters_of(environments.recipe) if each.files(changed, tree)]
    if not due:
        return {}
    with environments.set_up(tree) as checkout:
        environments.lay_out(
            checkout, tree.overlay({path: base.entries[path] for path in changed if path in base})
        )
        untidy = {}
        for number, formatter in enumerate(due):
            old = formatter.files(changed, base)
            before = _contents(checkout, old)
            formatter.run(environments, checkout, base, old)
            untidy[number] = {
                path for path, content in _contents(checkout, old).items() if content != before.get(path)
            }
        environments.lay_out(checkout, tree)
        before = _contents(
            checkout, [path for path in changed if tree.entries.get(path, "").startswith("100")]
        )
        for number, formatter in enumerate(due):
            formatter.run(environments, checkout, tree, before.keys() - untidy[number])
        after = _contents(checkout, list(before))
    return {
        path: tree.store.store(content, tree.entries[path].split()[0])
        for path, content in after.items()
        if content != before[path]
    }


def _contents(checkout: Checkout, paths: Sequence[str]) -> dict[str, bytes]:
    return {
        path: (checkout.folder / path).read_bytes()
        for path in paths
        if checkout.holds(checkout.folder / path)
    }


def _gist(line: str) -> str:
    return " ".join(re.sub(r"(?<![A-Za-z\d])\d+", "", line).split())
