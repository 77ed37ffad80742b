"""Installing a project's dependencies and running its commands, always in the sandbox."""

import errno
import hashlib
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template

from filelock import FileLock

from hive.errors import Stopped
from hive.i18n import tr
from hive.recipes.manifests import builds_plainly, node_requirements, python_requirements
from hive.recipes.registries import is_outage, registry_access
from hive.recipes.shims import shims
from hive.recipes.stacks import Stack
from hive.settings.paths import cache_dir
from hive.settings.schema import Settings
from hive.storage.files import remove_tree, write_atomic
from hive.text import clip
from hive.workspace.processes import Finished
from hive.workspace.sandbox import Policy, Sandbox, toolchain_paths
from hive.workspace.trees import Tree

_PYTHON = str(Path(getattr(sys, "_base_executable", sys.executable)).resolve())
HELPERS = Path(__file__).with_name("helpers").resolve()
_LEAST_FREE_BYTES = 1_000_000
_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ")

# `find_uv_bin` reads this table, and Python 3.11 lets a second thread see it half filled.
sysconfig.get_config_vars()


class InstallError(Exception):
    """The project, as it stands, cannot be installed. The message is the installer's."""


@dataclass(frozen=True)
class Site:
    """A checked-out tree with its dependencies, where commands can run."""

    folder: Path
    scratch: Path
    installed: Path
    env: dict[str, str]
    policy: Policy
    sandbox: Sandbox
    from_source: bool  # rather than from the project installed as a package

    def run(self, command: str, **variables: str) -> Finished:
        env = {**self.env, **variables}
        return self.sandbox.run(["/bin/sh", "-c", command], cwd=self.folder, env=env, policy=self.policy)

    def tidy(self, output: str) -> str:
        """Output without this run's paths and addresses, so that equal failures read the same."""
        for path, name in ((f"{self.folder}/", ""), (self.folder, "."), (self.scratch, "$TMPDIR")):
            output = output.replace(str(path), name)
        return without_addresses(output.replace(str(self.installed), "$ENV"))


def without_addresses(text: str) -> str:
    return re.sub(r"\b0x[0-9a-f]{8,}\b", "0x…", text)


@dataclass(frozen=True)
class Lab:
    """Makes sites for one stack."""

    stack: Stack
    sandbox: Sandbox
    settings: Settings
    folder: Path
    existing: bool = False

    def require_toolchain(self) -> None:
        if missing := [program for program in self.stack.requires if not shutil.which(program)]:
            raise Stopped(
                tr(
                    "The {stack} stack needs {programs} on PATH. Install it, then run `hive resume`.",
                    stack=self.stack.name,
                    programs=", ".join(missing),
                )
            )

    @contextmanager
    def site(self, tree: Tree, *, fresh: bool = False, package: bool = False) -> Iterator[Site]:
        """A new copy of the tree. A `fresh` one shares no installed package with any other."""
        self.folder.mkdir(parents=True, exist_ok=True)
        root = Path(tempfile.mkdtemp(dir=self.folder, prefix="")).resolve()
        try:
            (root / "scratch").mkdir()
            installed = root / "installed/env" if fresh else self._cached(tree, root)
            site = self._describe(root, installed, from_source=not package)
            if fresh:
                self._install(site, tree, self.stack.install)
            if package:
                self._package(site, tree)
            self.lay_out(site, tree)
            yield site
            if shutil.disk_usage(root).free < _LEAST_FREE_BYTES:
                # Whatever failed here may have failed for want of space, and must not count.
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        finally:
            remove_tree(root)

    def lay_out(self, site: Site, tree: Tree) -> None:
        """Put the site back to exactly this tree, with an empty home."""
        tree.checkout(site.folder)
        remove_tree(site.scratch)
        site.scratch.mkdir()
        for name, target in self.stack.links.items():
            if not os.path.lexists(link := site.folder / name):
                # A folder of links, since tools keep their caches beside the packages.
                link.mkdir(parents=True)
                for entry in Path(Template(target).safe_substitute(site.env)).glob("*"):
                    (link / entry.name).symlink_to(entry)
        if site.from_source or not self.stack.package:
            for name, script in shims(self.stack, tree, site.folder):
                write_atomic(site.scratch / "bin" / name, script, point="script", mode=0o777)

    def _cached(self, tree: Tree, root: Path) -> Path:
        """The environment for this tree's dependencies, installed at most once for all builds."""
        home = cache_dir().resolve() / "environments" / self._identity(tree)
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "lock"):
            if not _is_whole(home):
                (home / "ready").unlink(missing_ok=True)
                remove_tree(home / "installed")
                site = self._describe(root, home / "installed/env", from_source=False)
                self._install(site, tree, self.stack.install, CACHED="1")
                if self.existing:
                    with suppress(InstallError):  # many a repository is no package
                        self._package(site, tree, CACHED="1")
                os.sync()  # "ready" must not outlive the files in a power cut
                write_atomic(home / "ready", str(_count_files(home / "installed")), point="environment")
            os.utime(home)
        return home / "installed/env"

    def _identity(self, tree: Tree) -> str:
        """Everything that decides what an installation brings."""
        stack = self.stack
        # Where code writes the installer's input, a project's name or scripts make no difference.
        distilled = {"package.json", *(() if self.existing else ("pyproject.toml", "requirements.txt"))}
        manifests = [tree.entries.get(path) for path in stack.manifests if path not in distilled]
        programs = [Path(found).resolve() for name in stack.requires if (found := shutil.which(name))]
        return _digest(
            (stack.install, stack.environment, stack.install_environment, self.existing and stack.package),
            (self._requirements(tree), manifests, registry_access().sources),
            (_PYTHON, sys.version, [(str(path), path.stat().st_mtime_ns) for path in programs]),
        )

    def _requirements(self, tree: Tree) -> str:
        try:
            if "package.json" in self.stack.manifests:
                return node_requirements(tree)
            return "\n".join(python_requirements(tree)) if "pyproject.toml" in self.stack.manifests else ""
        except (AttributeError, TypeError, ValueError) as error:
            raise InstallError(str(error)) from error

    def _describe(self, root: Path, installed: Path, *, from_source: bool) -> Site:
        from uv import find_uv_bin

        folder, scratch, limits = root / "tree", root / "scratch", self.settings.sandbox
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env |= {"HOME": str(scratch), "TMPDIR": str(scratch), "TREE": str(folder), "PWD": str(folder)}
        env |= {"ENV": str(installed), "HELPERS": str(HELPERS)}
        env |= {"PYTHON": _PYTHON, "UV": find_uv_bin(), "CI": "true", "NO_COLOR": "1", "PYTHONUTF8": "1"}
        additions = {**self.stack.environment, **(self.stack.source_environment if from_source else {})}
        known = {"USER_HOME": str(Path.home()), **env}
        env |= {name: Template(value).safe_substitute(known) for name, value in additions.items()}
        env["PATH"] = os.pathsep.join([str(scratch / "bin"), env.get("PATH", ""), os.defpath])
        programs = toolchain_paths(_PYTHON, *self.stack.requires)
        readable = (
            installed.parent,
            HELPERS,
            *programs,
            *(Path(path).expanduser() for path in limits.readable),
        )
        policy = Policy(
            writable=(folder, scratch),
            readable=readable,
            seconds=limits.test_seconds,
            memory_mb=limits.memory_mb,
            output_bytes=limits.output_bytes,
        )
        return Site(folder, scratch, installed, env, policy, self.sandbox, from_source)

    def _package(self, site: Site, tree: Tree, **variables: str) -> None:
        is_plain = "pyproject.toml" in self.stack.manifests and builds_plainly(tree)
        self._install(site, tree, self.stack.package, runs_project=not is_plain, **variables)

    def _install(
        self, site: Site, tree: Tree, command: str, *, runs_project: bool = False, **variables: str
    ) -> None:
        """The only step with the network. A project's own code never gets at the shared downloads."""
        requirements, access = self._requirements(tree), registry_access()
        downloads = cache_dir().resolve() / "downloads"
        if runs_project or re.search(r"^[\w.\[\], -]+@", requirements, re.MULTILINE):
            downloads /= f"project-{_digest([tree.entries.get(path) for path in self.stack.manifests])}"
        else:
            downloads /= "shared"
        for folder in (downloads, site.installed.parent):
            folder.mkdir(parents=True, exist_ok=True)
        if not command:
            return
        tree.checkout(site.folder)
        write_atomic(site.scratch / "requirements.txt", requirements, point="script")
        if "npm" in self.stack.requires:
            write_atomic(site.scratch / ".npmrc", access.npmrc, point="script", mode=0o600)
        env = {**site.env, "DOWNLOADS": str(downloads)}
        env |= {
            name: Template(value).safe_substitute(env)
            for name, value in self.stack.install_environment.items()
        }
        policy = replace(
            site.policy,
            writable=(*site.policy.writable, site.installed.parent, downloads),
            readable=(*site.policy.readable[1:], Path(site.env["UV"]), *access.readable),
            network=True,
            seconds=self.settings.sandbox.install_seconds,
        )
        variables |= {
            "REQUIREMENTS": str(site.scratch / "requirements.txt"),
            "EXISTING": "1" if self.existing else "",
        }
        done = replace(site, env=env | access.env, policy=policy).run(command, **variables)
        output = clip(site.tidy(done.output).strip(), 3000)
        if "No space left on device" in output and not done.ok:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if done.timed_out:
            raise Stopped(
                tr(
                    "Installing took over {seconds:g} s. Check the network or raise sandbox.install_seconds, "
                    "then run `hive resume`.\n{output}",
                    seconds=policy.seconds,
                    output=output,
                )
            )
        if not done.ok and is_outage(done.output):
            raise Stopped(
                tr(
                    "The package registry did not answer. Check the network and its settings, "
                    "then run `hive resume`.\n{output}",
                    output=output,
                )
            )
        if not done.ok:
            raise InstallError(output)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _count_files(folder: Path) -> int:
    return sum(len(folders) + len(files) for _, folders, files in os.walk(folder))


def _is_whole(home: Path) -> bool:
    """Finished, and not thinned out since: programs that clean caches delete files one by one."""
    try:
        return _count_files(home / "installed") >= int((home / "ready").read_text())
    except (OSError, ValueError):
        return False
