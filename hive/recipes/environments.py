"""Making a checkout: checking a tree out, and installing what its recipe needs."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path

from hive.errors import Stopped
from hive.i18n import tr
from hive.recipes import cache
from hive.recipes.access import offline_checkout, online_checkout
from hive.recipes.checkouts import PYTHON, Checkout, InstallError
from hive.recipes.recipe import Part, Recipe
from hive.recipes.registries import registry_access
from hive.recipes.services import service_obstacle
from hive.recipes.stack_installs import StackInstall
from hive.recipes.tools import CachedTool, bring
from hive.settings.schema import Settings
from hive.storage.files import empty_folder, remove_tree
from hive.storage.records import RepositoryInfo
from hive.workspace.sandbox import Sandbox, toolchain_paths
from hive.workspace.scratch import scratch_for
from hive.workspace.trees import Tree
from hive.workspace.worktrees import WorkTree

_LEAST_FREE_BYTES = 1_000_000


class SetupError(InstallError):
    def __init__(self, part: Part, message: str) -> None:
        super().__init__(message)
        self.part = part


@dataclass(frozen=True)
class Project:
    """What is set up, as plain data."""

    recipe: Recipe
    _: KW_ONLY
    existing: bool = False
    name: str = ""  # of the downloads and checkouts that only this project's code may touch
    repository: RepositoryInfo = field(default_factory=RepositoryInfo)
    passed: Mapping[str, str] = field(default_factory=dict)  # the user's --env
    programs: tuple[str, ...] = ()  # on the user's PATH, for a --check
    focus: str = ""  # the folder given with --in


@dataclass(frozen=True)
class Environments(Project):
    """Sets a project up on this machine."""

    sandbox: Sandbox
    settings: Settings
    folder: Path

    def require_toolchain(self) -> None:
        for part in self.recipe.parts:
            if missing := [program for program in part.requires if not shutil.which(program)]:
                raise Stopped(
                    tr(
                        "The {stack} stack needs {programs} on PATH. Install it, then run `hive resume`.",
                        stack=part.label,
                        programs=", ".join(missing),
                    )
                )
            if obstacle := service_obstacle(part.services, self.sandbox, self.settings.sandbox.allow_tcp):
                raise Stopped(obstacle)

    @contextmanager
    def set_up(self, tree: Tree, *, fresh: bool = False, package: bool = False) -> Iterator[Checkout]:
        """The tree, ready to run. A `fresh` one shares no installed package with any other."""
        with self._prepared(tree, "" if fresh else "work", package=package) as checkout:
            yield checkout

    @contextmanager
    def set_up_origin(self, origin: Tree, *, clean: bool = False) -> Iterator[Checkout]:
        """Where no model's code has ever run, so that it cannot have made an old test fail."""
        with self._prepared(origin, "start", clean=clean) as checkout:
            yield checkout

    @contextmanager
    def check_out(self, tree: Tree) -> Iterator[Checkout]:
        """The files and the tools, with nothing installed."""
        with self._temporary() as root, scratch_for(root) as scratch:
            checkout = self._describe(tree, root, scratch, root / "installed")
            self.lay_out(checkout, tree)
            yield checkout

    def lay_out(self, checkout: Checkout, tree: Tree) -> bool:
        """Put the checkout back to exactly this tree, with an empty home. False if its set-up is damaged."""
        is_intact = checkout.worktree.lay_out(tree)
        empty_folder(checkout.scratch)
        (checkout.scratch / "bin").mkdir()
        if self.recipe.is_stack:
            self._stack(tree).connect(checkout)
        else:
            checkout.worktree.make_repository(tree)
            (checkout.scratch / "bin/uv").symlink_to(checkout.env["UV"])
        return is_intact

    def online(
        self, checkout: Checkout, part: Part, downloads: Path | None = None, *, trusted: bool = True
    ) -> Checkout:
        seconds = self.settings.sandbox.install_seconds
        return online_checkout(checkout, self.recipe, part, downloads, seconds, trusted=trusted)

    def with_tools(self, checkout: Checkout, names: Iterable[str], tree: Tree) -> Checkout:
        tools = [self._tool(name, tree) for name in names]
        readable = tuple(path for tool in tools for path in tool.readable)
        return checkout.with_programs([tool.programs for tool in tools if tool.programs], readable)

    def identity(self, tree: Tree) -> str:
        """Everything that decides what an installation brings."""
        recipe, steps = self.recipe, list[object]()
        for part in recipe.parts:
            programs = [Path(found).resolve() for name in part.requires if (found := shutil.which(name))]
            steps.append((part.label, part.tools, part.setup, part.environment, part.install_environment))
            steps.append([(str(path), path.stat().st_mtime_ns) for path in programs])
        if recipe.is_stack:
            steps.append(self._stack(tree).identity)
        else:
            manifests = (path for part in recipe.parts for path in part.manifests_in(tree.entries))
            steps += [(path, tree.entries[path]) for path in manifests]
            steps.append((self.repository, sorted(self.passed.items())))
        return cache.digest(steps, registry_access().sources, PYTHON, sys.version)

    @contextmanager
    def _prepared(
        self, tree: Tree, pool: str, *, package: bool = False, clean: bool = False
    ) -> Iterator[Checkout]:
        is_kept = bool(pool) and not self.recipe.is_stack
        identity = self.identity(tree) if pool else ""
        with ExitStack() as held:
            name = f"{cache.digest(self.name, self.focus)}-{pool}"
            root = held.enter_context(cache.kept_checkout(name, identity) if is_kept else self._temporary())
            scratch = held.enter_context(scratch_for(root))
            if self.recipe.is_stack:
                checkout = self._install_stack(tree, root, scratch, identity, package=package)
            else:
                checkout = self._describe(tree, root, scratch, root / "installed")
                if clean or not (is_kept and cache.is_whole(root, identity) and self.lay_out(checkout, tree)):
                    checkout = self._install(checkout, tree)
                    if is_kept:
                        cache.mark_whole(root, identity)
            yield checkout
            if shutil.disk_usage(root).free < _LEAST_FREE_BYTES:
                # Whatever failed here may have failed for want of space, and must not count.
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @contextmanager
    def _temporary(self) -> Iterator[Path]:
        self.folder.mkdir(parents=True, exist_ok=True)
        root = Path(tempfile.mkdtemp(dir=self.folder, prefix="")).resolve()
        try:
            yield root
        finally:
            remove_tree(root)

    def _install(self, checkout: Checkout, tree: Tree) -> Checkout:
        root = checkout.worktree.root
        for name in ("ready", "products", "index"):
            (root / name).unlink(missing_ok=True)
        for name in ("tree", "installed", "cache"):
            remove_tree(root / name)
        (root / "cache").mkdir()
        checkout = replace(checkout, worktree=WorkTree(root, self.repository))
        self.lay_out(checkout, tree)
        for part in self.recipe.parts:
            for command in part.setup:
                try:
                    self.online(checkout, part).install(command)
                except InstallError as error:
                    raise SetupError(part, f"$ {command}\n{error}") from error
        parts = self.recipe.parts
        checkout.worktree.keep_products(
            tree, lambda path: any(part.matches(part.outputs, path) for part in parts)
        )
        self.lay_out(checkout, tree)
        return checkout

    def _install_stack(
        self, tree: Tree, root: Path, scratch: Path, identity: str, *, package: bool
    ) -> Checkout:
        """With an identity, the environment is the one that all builds share."""
        job, stack = self._stack(tree), self.recipe.parts[0]

        def run(command: str, into: Path, *, packaging: bool = False, cached: bool = False) -> None:
            if command:
                checkout = self._describe(tree, root, scratch, into, from_source=False)
                online = self.online(checkout, stack, job.downloads(packaging=packaging))
                job.run(online, command, cached=cached)

        def share(into: Path) -> None:
            run(stack.install, into, cached=True)
            with suppress(InstallError):  # many a repository is no package
                run(stack.package if self.existing else "", into, packaging=True, cached=True)

        installed = cache.installed_once(identity, share) if identity else root / "installed"
        run("" if identity else stack.install, installed)
        run(stack.package if package else "", installed, packaging=True)
        checkout = self._describe(tree, root, scratch, installed, from_source=not (package and stack.package))
        self.lay_out(checkout, tree)
        return checkout

    def _tool(self, name: str, tree: Tree) -> CachedTool:
        def install(into: Path, command: str, arguments: list[str], requires: tuple[str, ...]) -> None:
            part = Part(requires=requires)
            environments = Environments(Recipe((part,)), self.sandbox, self.settings, self.folder)
            with environments._temporary() as root, scratch_for(root) as scratch:
                checkout = environments._describe(tree, root, scratch, into)
                checkout.folder.mkdir()
                environments.online(checkout, part, scratch).install(command, *arguments, TOOL=str(into))

        return bring(name, install)

    def _describe(
        self, tree: Tree, root: Path, scratch: Path, installed: Path, *, from_source: bool = True
    ) -> Checkout:
        tools = []
        for part in self.recipe.parts:
            try:
                tools.append([self._tool(name, tree) for name in part.tools])
            except InstallError as error:
                raise SetupError(part, str(error)) from error
        return offline_checkout(
            self.recipe,
            tools,
            WorkTree(root, self.repository),
            scratch,
            installed,
            sandbox=self.sandbox,
            limits=self.settings.sandbox,
            passed=self.passed,
            readable=[*tree.store.object_folders(), *toolchain_paths(*self.programs)],
            downloads=None if self.recipe.is_stack else cache.downloads(f"project-{cache.digest(self.name)}"),
            from_source=from_source,
        )

    def _stack(self, tree: Tree) -> StackInstall:
        return StackInstall(self.recipe.parts[0], tree, self.existing)
