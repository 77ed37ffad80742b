"""A stack installs apart from any checkout, so that builds with the same dependencies share one environment."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from string import Template

from hive.recipes import cache
from hive.recipes.checkouts import Checkout, InstallError
from hive.recipes.manifests import builds_plainly, stack_requirements
from hive.recipes.recipe import Part
from hive.recipes.shims import shims
from hive.storage.files import write_atomic
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class StackInstall:
    stack: Part
    tree: Tree
    existing: bool

    @property
    def identity(self) -> object:
        # Where code writes the installer's input, a project's name or scripts make no difference.
        distilled = {"package.json", *(() if self.existing else ("pyproject.toml", "requirements.txt"))}
        manifests = [self.tree.entries.get(path) for path in self.stack.manifests if path not in distilled]
        return manifests, self.stack.install, self.existing and self.stack.package, self._requirements()

    def downloads(self, *, packaging: bool) -> Path:
        """A project's own code never gets at the shared ones."""
        is_plain = packaging and "pyproject.toml" in self.stack.manifests and builds_plainly(self.tree)
        if (packaging and not is_plain) or re.search(r"^[\w.\[\], -]+@", self._requirements(), re.MULTILINE):
            manifests = [self.tree.entries.get(path) for path in self.stack.manifests]
            return cache.downloads(f"project-{cache.digest(manifests)}")
        return cache.downloads("shared")

    def run(self, online: Checkout, command: str, *, cached: bool) -> None:
        online.worktree.lay_out(self.tree)
        write_atomic(listing := online.scratch / "requirements.txt", self._requirements(), point="script")
        online.install(command, REQUIREMENTS=str(listing), EXISTING="1" * self.existing, CACHED="1" * cached)

    def connect(self, checkout: Checkout) -> None:
        """Let a checkout find the environment, and give it the commands that installing it would."""
        for name, target in self.stack.links.items():
            if not os.path.lexists(link := checkout.folder / name):
                # A folder of links, since tools keep their caches beside the packages.
                link.mkdir(parents=True)
                packages = Path(Template(target).safe_substitute(checkout.env, ENV=checkout.installed))
                for entry in packages.glob("*"):
                    (link / entry.name).symlink_to(entry)
        if checkout.from_source or not self.stack.package:
            for name, script in shims(self.stack, self.tree, checkout.folder):
                write_atomic(checkout.scratch / "bin" / name, script, point="script", mode=0o777)

    def _requirements(self) -> str:
        try:
            return stack_requirements(self.stack, self.tree)
        except (AttributeError, TypeError, ValueError) as error:
            raise InstallError(str(error)) from error
