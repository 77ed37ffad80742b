"""Putting accepted work together into trees. The result does not depend on who finished first."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from hive.recipes.manifests import DEV, FORMATS, Packages, with_python_scripts
from hive.recipes.recipe import Recipe
from hive.recipes.stacks import Stack
from hive.repo.editor import Editor
from hive.repo.units import units_of, without_cases
from hive.roles.context import RoleContext
from hive.storage.records import AttemptResult, Brief, Changes
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class Assembler:
    origin: Tree
    stack: Stack
    recipe: Recipe
    brief: Brief
    existing: bool  # the user's own repository, to which code adds no file unasked
    merged: Tree | None = None  # where a moved base is the origin: that, with the branch's earlier work

    @classmethod
    def of(cls, context: RoleContext, origin: Tree) -> "Assembler":
        is_confirmed = context.brief and context.brief.confirmed_by
        brief = (
            context.brief
            if context.brief and is_confirmed
            else Brief(name="project", summary="", requirements=[])
        )
        merged = origin.store.tree(context.merged) if context.merged else None
        return cls(origin, context.stack, context.recipe, brief, context.existing, merged)

    def assemble(self, results: Iterable[AttemptResult], packages: Packages | None = None) -> Tree:
        changes: Changes = {}
        declared: dict[str, str | None] = {}
        for result in results:
            changes |= result.all_changes
            declared |= result.packages
        return self.with_packages(self.start.overlay(changes), declared | dict(packages or {}))

    @cached_property
    def start(self) -> Tree:
        """The origin, with a manifest, and without the tests that the brief makes obsolete."""
        if self.merged:
            return self.merged
        files: dict[str, str | bytes] = {
            path: without_cases(path, self.origin.content(path) or b"", names)
            for path, names in retired_tests(self.brief, self.origin, self.recipe).items()
        }
        if not self.existing:
            files |= {
                path: text
                for path, text in self.stack.files_for(self.brief.name).items()
                if path not in self.origin
            }
        # Most runners fail on a file with no test in it.
        emptied = [path for path in files if path in self.origin and _is_emptied(path, files[path])]
        return self.origin.with_files(files).overlay(dict.fromkeys(emptied))

    def with_packages(self, tree: Tree, packages: Packages) -> Tree:
        if not (packages and self.recipe.is_stack):
            return tree
        manifests = [path for path in self.stack.manifests if path in FORMATS]
        merged = {path: FORMATS[path].merge(tree.text(path), packages) for path in manifests if path in tree}
        has_home = "requirements.txt" in tree or "[project]" in tree.text("pyproject.toml")
        if "requirements.txt" in manifests and not has_home:
            merged["requirements.txt"] = FORMATS["requirements.txt"].merge("", packages)
        if "requirements.txt" in manifests and "pyproject.toml" not in tree:
            dev = {name.removeprefix(DEV): entry for name, entry in packages.items() if name.startswith(DEV)}
            merged["requirements-dev.txt"] = FORMATS["requirements.txt"].merge(
                tree.text("requirements-dev.txt"), dev
            )
        return Editor().with_files(
            tree, {path: text for path, text in merged.items() if text != tree.text(path)}
        )

    def with_commands(self, tree: Tree) -> Tree:
        is_ours = (
            self.recipe.is_stack
            and not self.existing
            and "pyproject.toml" in self.stack.manifests
            and "pyproject.toml" in tree
        )
        return with_python_scripts(tree, self.brief.name) if is_ours else tree

    def named(self, entries: Iterable[str], dev: Iterable[str] = ()) -> dict[str, str | None]:
        manifest = FORMATS.get(self.stack.manifests[0]) if self.stack.manifests else None
        name_of = str if not self.recipe.is_stack else manifest.name_of if manifest else None
        listed = (("", entries), (DEV, dev)) if name_of else ()
        return {prefix + name_of(entry): entry for prefix, each in listed for entry in each if name_of}


def retired_tests(brief: Brief, origin: Tree, recipe: Recipe) -> dict[str, set[str]]:
    retired: dict[str, set[str]] = {}
    for entry in brief.changing:
        path, _, name = entry.partition("::")
        if name and path in origin and recipe.is_test(path):
            retired.setdefault(path, set()).add(re.sub(r"(?<=\w)\[.*", "", re.split("::| > ", name)[-1]))
    return retired


def _is_emptied(path: str, source: str | bytes) -> bool:
    units = units_of(path, source if isinstance(source, bytes) else source.encode())
    return units is not None and not path.endswith(".py") and all(unit.kind == "import" for unit in units)
