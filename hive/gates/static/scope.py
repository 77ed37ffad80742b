"""Which files a task may change. The same rules judge a tool call and any engine's finished work."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from hive.gates.static.loosening import (
    is_ci,
    loosens,
    loosens_ci,
    loosens_file,
    runner_settings,
    silences_findings,
)
from hive.gates.static.protected import altered_tests, in_test_folder, is_test_material, only_adds_cases
from hive.i18n import english
from hive.recipes.checks import checks_of
from hive.recipes.ecosystems import ecosystem
from hive.recipes.manifests import FORMATS, BadManifest, ManifestFormat
from hive.recipes.recipe import Recipe
from hive.storage.records import Changes, PlannedTask, ProtectedChange
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class Work:
    """What a task changed, less whatever it had no right to."""

    changes: Changes = field(default_factory=dict)
    packages: dict[str, str | None] = field(default_factory=dict)
    violations: list[str] = field(default_factory=list)
    protected: list[ProtectedChange] = field(default_factory=list)  # each needs the Reviewer's ruling


@dataclass(frozen=True)
class Scope:
    task: PlannedTask
    recipe: Recipe
    base: Tree  # with the task's tests in it
    owners: Mapping[str, str]  # other tasks' files, by lower-cased path
    checked_files: frozenset[str] = frozenset()  # those that the user's check commands run
    created: frozenset[str] = frozenset()  # manifests that code made, and that no task has written yet
    testers_files: Collection[str] = ()  # the fixtures and data that came with the task's tests
    is_clean_up: bool = False  # so silencing a finding is no way to mend it

    def refusal(self, path: str) -> str | None:
        """Why the task may not write this file at all. In its own tests' file it may add cases."""
        is_listed = path in self.task.files
        is_old_test = path in self.base and (is_test_material(self.recipe, path) or in_test_folder(path))
        if path in self.testers_files or (is_old_test and not is_listed and path != self.task.tests):
            return _closed(path)
        if submodule := next(
            (each for each in self.base.submodules if f"{path}/".startswith(f"{each}/")), ""
        ):
            return english(
                "{path} is in the submodule {name}, which is another repository.", path=path, name=submodule
            )
        is_protected = is_configuration(self.recipe, path) or (is_ci(path) and path in self.base)
        if (
            (is_protected and not is_listed)
            or path in self.checked_files
            or ".hive" in path.lower().split("/")
        ):
            return english(
                "{path} controls how the project is checked, and the plan does not list it.", path=path
            )
        is_shared = self._format(path) if self.recipe.is_stack else self.recipe.is_manifest(path)
        return None if is_shared or path == self.task.tests else self._foreign(path)

    def judge(self, tree: Tree, new_tests: Collection[str] = ()) -> Work:
        """`new_tests` are the names of the tester's, which no ruling opens to the Coder."""
        work = Work()
        folded = {path.lower(): path for path in self.base.entries if path in tree}
        for path, entry in tree.changes_since(self.base).items():
            if path == self.task.tests and entry and tree.text(path).split() == self.base.text(path).split():
                continue
            if self.recipe.is_lock_file(path) and path not in self.task.files:
                continue  # the project's own tool refreshes it
            try:
                only_dependencies = self._absorb(path, tree, work)
            except BadManifest as error:
                work.violations.append(str(error))
                continue
            if only_dependencies:
                continue
            twin = folded.setdefault(path.lower(), path) if entry else path
            clash = (
                english("{path} differs from {twin} only in letter case.", path=path, twin=twin)
                if twin != path
                else None
            )
            foreign = self._foreign(path) if self.recipe.is_stack else None
            refusal = self.refusal(path) or foreign or self._settings_change(path, tree) or clash
            if refusal := refusal or self._own_tests_change(path, tree):
                work.violations.append(refusal)
            else:
                work.changes[path] = entry
        allowed = self.base.overlay(work.changes)
        may_grow = set(self.task.files) - ({self.task.tests} if new_tests else set())
        for change in altered_tests(self.recipe, self.base, allowed, may_grow=may_grow):
            is_testers = change.path == self.task.tests and change.name in new_tests
            if is_testers or change.path not in self.task.files:
                work.violations.append(_closed(change.path if change.what == "added" else change.label))
                work.changes.pop(change.path, None)
            else:
                work.protected.append(change)
        loosened = (path for path in work.changes if self._loosens(path, allowed))
        work.protected.extend(ProtectedChange(path, "", "loosened") for path in loosened)
        return work

    def _own_tests_change(self, path: str, tree: Tree) -> str | None:
        if path != self.task.tests or path in self.task.files or path not in self.base:
            return None
        return None if only_adds_cases(self.recipe, self.base, tree, path) else _closed(path)

    def _loosens(self, path: str, tree: Tree) -> bool:
        old, new = self.base.text(path), tree.text(path)
        if self.is_clean_up and silences_findings(old, new) and self.base.entries.get(path):
            return True
        if is_ci(path):
            return loosens_ci(old, new)
        if is_configuration(self.recipe, path):
            # Fixtures are compared as tests are, and a check that the project does not have cannot be loosened.
            is_judged = self.recipe.configures_runner(path) or any(checks_of(self.recipe))
            return is_judged and not is_test_material(self.recipe, path) and loosens_file(path, old, new)
        return any(loosens(*pair) for pair in self._shared_settings(path, tree).values())

    def _foreign(self, path: str) -> str | None:
        if path not in self.task.files and (owner := self.owners.get(path.lower())):
            return english(
                "{path} belongs to task {task}. Change only: {files}.",
                path=path,
                task=owner,
                files=", ".join(self.task.files) or "new files",
            )
        return None

    def _format(self, path: str) -> ManifestFormat | None:
        """Set for a manifest whose dependencies code merges."""
        return FORMATS.get(path) if self.recipe.is_stack and path in self.recipe.parts[0].manifests else None

    def _absorb(self, path: str, tree: Tree, work: Work) -> bool:
        """Take a manifest's dependencies into the work, and say whether they were its only change."""
        manifest = self._format(path)
        if not manifest or path not in tree:
            return False
        old, old_rest = manifest.split(self.base.text(path)) if path in self.base else ([], None)
        new, new_rest = manifest.split(tree.text(path))
        work.packages.update({manifest.name_of(entry): entry for entry in new if entry not in old})
        for entry in set(old) - set(new) if path in self.task.files else ():
            work.packages.setdefault(re.split(r"(?<=.)[^\w./-]", entry)[0].lower(), None)
        return old_rest == new_rest and not (path in self.task.files and path not in self.base)

    def _settings_change(self, path: str, tree: Tree) -> str | None:
        try:
            changed = self._shared_settings(path, tree)
        except BadManifest as error:
            return str(error)
        if path in self.task.files and path not in self.created:
            return None
        if "checks" in changed:
            return english("{path}: the settings of the project's checks may not be changed.", path=path)
        if "tests" in changed:
            return english("{path}: the settings that decide which tests run may not be changed.", path=path)
        return None

    def _shared_settings(self, path: str, tree: Tree) -> dict[str, tuple[Any, Any]]:
        """What has changed for the "checks" and the "tests" in a file such as a manifest: before, and after."""
        name, part = path.rpartition("/")[2], self.recipe.part_of(path)
        if not part or (path != part.rooted(name) and (self.recipe.is_stack or path not in self.base)):
            return {}
        changed, texts = {}, [side.text(path) for side in (self.base, tree)]
        old, new = (ecosystem(part.ecosystem).check_settings(name, text) for text in texts)
        if (part.checks or self.recipe.checks) and old != new and path in self.base:
            changed["checks"] = old, new
        old, new = (runner_settings(name, text) for text in texts)
        is_first = (path in self.created and (name == "package.json" or not new)) or (
            name == "Makefile" and not old
        )
        return changed | ({} if old == new or is_first else {"tests": (old, new)})


def is_configuration(recipe: Recipe, path: str) -> bool:
    return any(part.matches(part.check_files, path) for part in recipe.parts) or recipe.configures_runner(
        path
    )


def _closed(name: str) -> str:
    return english("{path} is a test, and tests may not be changed. Change the code instead.", path=name)
