"""Which files a task may change. The same rules judge a tool call and any engine's finished work."""

import configparser
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hive.i18n import english
from hive.recipes.ecosystems import ecosystem
from hive.recipes.manifests import FORMATS, BadManifest, ManifestFormat
from hive.recipes.recipe import Recipe
from hive.storage.records import Changes, PlannedTask
from hive.workspace.trees import Tree

_HARMLESS_PYTEST_OPTIONS = ("pythonpath", "testpaths", "markers", "minversion", "asyncio_mode")
_TEST_SCRIPTS = ("test", "pretest", "posttest")


@dataclass(frozen=True)
class Work:
    """What a task changed, less whatever it had no right to."""

    changes: Changes = field(default_factory=dict)
    packages: dict[str, str | None] = field(default_factory=dict)
    violations: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Scope:
    task: PlannedTask
    recipe: Recipe
    base: Tree  # with the task's tests in it
    owners: Mapping[str, str]  # other tasks' files, by lower-cased path
    checked_files: frozenset[str] = frozenset()  # those that the user's check commands run
    created: frozenset[str] = frozenset()  # manifests that code made, and that no task has written yet

    def refusal(self, path: str) -> str | None:
        """Why the task may not write this file at all."""
        if path == self.task.tests or (path in self.base and self._is_test_material(path)):
            return english(
                "{path} is a test, and tests may not be changed. Change the code instead.", path=path
            )
        if submodule := next(
            (each for each in self.base.submodules if f"{path}/".startswith(f"{each}/")), ""
        ):
            return english(
                "{path} is in the submodule {name}, which is another repository.", path=path, name=submodule
            )
        is_checks = path not in self.task.files and any(
            part.matches(part.check_files, path) for part in self.recipe.parts
        )
        is_hives = ".hive" in path.lower().split("/")
        if self.recipe.configures_runner(path) or path in self.checked_files or is_checks or is_hives:
            return english("{path} controls how the project is checked, and may not be changed.", path=path)
        is_shared = self._format(path) if self.recipe.is_stack else self.recipe.is_manifest(path)
        return None if is_shared else self._foreign(path)

    def judge(self, tree: Tree) -> Work:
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
            if refusal:
                work.violations.append(refusal)
            else:
                work.changes[path] = entry
        return work

    def _is_test_material(self, path: str) -> bool:
        in_test_folder = bool(re.match(r"(.*/)?(tests?|__tests__)/", path))
        return self.recipe.is_test(path) or (in_test_folder and path not in self.task.files)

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
        name, part = path.rpartition("/")[2], self.recipe.part_of(path)
        if not part or (path != part.rooted(name) and (self.recipe.is_stack or path not in self.base)):
            return None
        texts = [side.text(path) for side in (self.base, tree)]
        old, new = (ecosystem(part.ecosystem).check_settings(name, text) for text in texts)
        if (
            (part.checks or self.recipe.checks)
            and old != new
            and path in self.base
            and path not in self.task.files
        ):
            return english("{path}: the settings of the project's checks may not be changed.", path=path)
        try:
            before, after = (_runner_settings(name, text) for text in texts)
        except BadManifest as error:
            return str(error)
        if before == after or (path in self.created and (name == "package.json" or not after)):
            return None
        if name == "Makefile" and not before:
            return None
        return english("{path}: the settings that decide which tests run may not be changed.", path=path)


def _runner_settings(path: str, text: str) -> Any:
    """The part of a shared file that configures the test runner."""
    if not text:
        return {}
    if path == "pyproject.toml":
        tool = FORMATS[path].split(text)[1].get("tool", {})
        table = tool.get("pytest", {}) if isinstance(tool, dict) else {}
        options = {**table, **table.get("ini_options", {})} if isinstance(table, dict) else {}
        if re.fullmatch(r"(\s*(-[qv]+|-r[a-zA-Z]+|--strict-\w+))*\s*", str(options.get("addopts", ""))):
            options.pop("addopts", None)
        return {key: options[key] for key in options.keys() - {"ini_options", *_HARMLESS_PYTEST_OPTIONS}}
    if path == "package.json":
        document = FORMATS[path].split(text)[1]
        scripts = document.get("scripts") if isinstance(document.get("scripts"), dict) else {}
        return [scripts.get(name) for name in _TEST_SCRIPTS], document.get("jest"), document.get("mocha")
    if path == "setup.cfg":
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(text)
        except configparser.Error:
            return text
        return dict(parser["tool:pytest"]) if parser.has_section("tool:pytest") else {}
    if path == "Makefile":
        return dict(re.findall(r"^((?:test|check)[\w-]*)\s*:(.*(?:\n\t.*)*)", text, re.MULTILINE))
    return {}
