"""A tree before the gates, and what it has to pass. Whatever is costly is done when a gate first asks for it."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from hive.gates.dynamic.baseline import Baseline
from hive.gates.dynamic.testing import run_selection, selection, with_patience
from hive.gates.dynamic.usage import Usage
from hive.gates.examples.reading import UserChecks
from hive.gates.examples.rendering import ExampleTest, with_examples
from hive.gates.static.protected import altered_tests
from hive.gates.static.scope import Work
from hive.recipes.cases import TestRun
from hive.recipes.checkouts import Checkout
from hive.recipes.environments import Environments
from hive.recipes.recipe import Recipe
from hive.repo.units import may_skip
from hive.storage.records import GateResult, Launch, PlannedTask, ProtectedChange, Suite
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class RequiredChecks:
    """What a tree has to pass."""

    checks: UserChecks
    baseline: Baseline = field(default_factory=Baseline)
    tests: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by file, as found in its source
    own: str = ""  # the task's test file
    own_tests: Sequence[str] = ()  # its new tests in that file, which can be disputed
    mends: Mapping[str, str] = field(
        default_factory=dict
    )  # old tests that have to pass now, with their files
    clears: Collection[str] = ()  # the project's checks that have to be green on every file
    proofs: Sequence[str] = ()  # the plan's commands
    all_checks: bool = False
    kept_checks: Collection[str] = ()
    unfinished: Collection[str] = ()  # files that a task still to come will write
    launch: Launch | None = None
    usages: Sequence[Usage] = ()  # what might stand under "Run it"
    fresh: bool = False
    whole: bool = False  # the whole suite, rather than the tests near the change
    watched: Collection[str] = ()  # files of old tests that earlier work broke

    def with_task(self, task: PlannedTask, suite: Suite | None) -> "RequiredChecks":
        added = {suite.path: [*self.tests.get(suite.path, ()), *suite.names]} if suite else {}
        return replace(
            self,
            tests={**self.tests, **added},
            mends={**self.mends, **task.mends},
            clears=[*self.clears, *task.clears],
            proofs=list(dict.fromkeys([*self.proofs, *(proof.command for proof in task.proofs)])),
        )


@dataclass(frozen=True)
class Submission:
    """What one task hands in."""

    task: PlannedTask
    work: Work
    may_be_empty: bool
    has_sound_reviewer: bool = True  # one that can judge a doubt


class Tested(NamedTuple):
    only: list[str] | None  # the files that were run, or None for the whole suite
    run: TestRun
    passed_over: list[str]  # a note on each new file that the project's own command does not run
    seconds: float


@dataclass
class Candidate:
    environments: Environments
    tree: Tree
    origin: Tree  # what the build started from
    required: RequiredChecks
    before: Tree  # the gates that read the code judge only what has changed since
    words: str = ""  # the user's
    submission: Submission | None = None
    result: GateResult = field(default_factory=GateResult)
    held: ExitStack = field(default_factory=ExitStack)

    @property
    def recipe(self) -> Recipe:
        return self.environments.recipe

    @property
    def new_tests(self) -> list[tuple[str, str]]:
        return [(path, test) for path, tests in self.required.tests.items() for test in tests]

    @cached_property
    def changed_code(self) -> dict[str, tuple[str | None, str]]:
        """Each file's text before, if it was there, and now."""
        recipe, changed = self.recipe, self.tree.changes_since(self.before)
        new = dict(
            self.tree.texts(
                path for path in changed if not (recipe.is_test(path) or recipe.is_lock_file(path))
            )
        )
        old = dict(self.before.texts(new))
        return {path: (old.get(path), text) for path, text in new.items()}

    @cached_property
    def with_examples(self) -> tuple[Tree, list[ExampleTest]]:
        """The tree that is run, in which the user's `>>>` examples are tests."""
        return with_examples(
            self.recipe, self.tree, self.required.checks, self.origin, self.required.unfinished
        )

    @cached_property
    def checkout(self) -> Checkout:
        fresh, baseline = self.required.fresh, self.required.baseline
        setting_up = self.environments.set_up(
            self.with_examples[0], fresh=fresh, package=fresh and baseline.packages
        )
        return with_patience(self.environments, self.held.enter_context(setting_up), baseline.longest_silence)

    @cached_property
    def tests(self) -> Tested:
        (tree, examples), required, environments = self.with_examples, self.required, self.environments
        files = [*required.tests, *([required.checks.path] if examples else [])]
        # An old test file that was moved or deleted is among them, so that its tests are missed.
        changed = [path for path in tree.changes_since(self.origin) if path in required.baseline.listed]
        wanted = [*files, *required.watched, *required.mends.values(), *changed]
        only = selection(environments, tree, self.origin, required.baseline, wanted, whole=required.whole)
        canary_file = required.checks.path if examples else self.new_tests[-1][0] if self.new_tests else ""
        checkout, started = self.checkout, time.monotonic()
        run, passed_over = run_selection(environments, checkout, tree, self.origin, only, files, canary_file)
        return Tested(only, run, passed_over, time.monotonic() - started)

    @cached_property
    def skipped(self) -> list[tuple[str, str]]:
        """New tests whose own source skips them here. One that the code under test skips is red."""
        found = []
        for path, test in self.new_tests:
            cases = self.tests.run.of(path, test)
            if any(case.skipped for case in cases) and not any(case.failed for case in cases):
                found += [(path, test)] if may_skip(path, self.tree.content(path) or b"", test) else []
        return found

    @cached_property
    def red(self) -> list[tuple[str, str]]:
        red = [test for test in self.new_tests if not self.tests.run.passed(*test)]
        own = [(self.required.own, test) for test in self.required.own_tests]
        ran = any(case.passed for test in own for case in self.tests.run.of(*test))
        return [test for test in red if test not in self.skipped or (test in own and not ran)]

    @cached_property
    def altered(self) -> list[ProtectedChange]:
        return altered_tests(self.recipe, self.origin, self.tree, may_grow=self.tree.entries)

    def is_own(self, test: tuple[str, str]) -> bool:
        return test[0] == self.required.own and test[1] in self.required.own_tests
