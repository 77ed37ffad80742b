"""Making a site: checking a tree out, and installing what its recipe needs."""

import errno
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

from hive.errors import Stopped
from hive.i18n import tr
from hive.recipes import cache
from hive.recipes.ecosystems import ecosystem
from hive.recipes.manifests import builds_plainly, stack_requirements
from hive.recipes.recipe import SETUP_ROLE, Part, Recipe
from hive.recipes.registries import registry_access
from hive.recipes.services import readable_for, service_obstacle, service_variables
from hive.recipes.shims import shims
from hive.recipes.sites import HELPERS, PYTHON, InstallError, Site
from hive.recipes.tools import Tool, bring
from hive.settings.schema import Settings
from hive.storage.files import remove_tree, write_atomic
from hive.storage.records import RepositoryInfo
from hive.workspace.checkouts import Checkout
from hive.workspace.sandbox import Policy, Sandbox, toolchain_paths
from hive.workspace.scratch import empty, scratch_for
from hive.workspace.trees import Tree

_LEAST_FREE_BYTES = 1_000_000
_INHERITED = ("LANG", "LC_ALL", "TZ")
_LIVELY_RUN = 10  # a run that keeps printing may last this many times the longest silence
# Tools look for their settings in every folder above the project. These end the search at the checkout.
_BARRIERS = {
    "pyproject.toml": "[tool.uv]\n[tool.pytest.ini_options]\n[tool.ruff]\n",
    "package.json": "{}\n",
    ".editorconfig": "root = true\n",
}
_SOUGHT_ABOVE = (*_BARRIERS, "uv.toml", "pytest.ini", "tox.ini", "setup.cfg", "ruff.toml")

# `find_uv_bin` reads this table, and Python 3.11 lets a second thread see it half filled.
sysconfig.get_config_vars()


class SetupError(InstallError):
    def __init__(self, part: Part, message: str) -> None:
        super().__init__(message)
        self.part = part


@dataclass(frozen=True)
class Lab:
    """Makes sites for one recipe."""

    recipe: Recipe
    sandbox: Sandbox
    settings: Settings
    folder: Path
    existing: bool = False
    project: str = ""  # names the downloads and checkouts that only this project's code may touch
    repository: RepositoryInfo = field(default_factory=RepositoryInfo)
    passed: Mapping[str, str] = field(default_factory=dict)  # the user's --env
    programs: tuple[str, ...] = ()  # on the user's PATH, for a --check
    focus: str = ""  # the folder given with --in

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
            if part.services:
                readable_for(part.services)
                if obstacle := service_obstacle(part.services, self.sandbox, self.settings.sandbox.allow_tcp):
                    raise Stopped(obstacle)

    @contextmanager
    def site(self, tree: Tree, *, fresh: bool = False, package: bool = False) -> Iterator[Site]:
        """The tree, ready to run. A `fresh` one shares no installed package with any other."""
        with self._site(tree, "" if fresh else "work", package=package) as site:
            yield site

    @contextmanager
    def starting_site(self, origin: Tree, *, clean: bool = False) -> Iterator[Site]:
        """Where no model's code has ever run, so that it cannot have made an old test fail."""
        with self._site(origin, "start", clean=clean) as site:
            yield site

    @contextmanager
    def bare_site(self, tree: Tree) -> Iterator[Site]:
        """The files and the tools, with nothing installed."""
        with self._temporary() as root, scratch_for(root) as scratch:
            site = self._describe(tree, root, scratch, root / "installed")
            self.lay_out(site, tree)
            yield site

    def lay_out(self, site: Site, tree: Tree) -> bool:
        """Put the site back to exactly this tree, with an empty home. False if its set-up is damaged."""
        from uv import find_uv_bin

        is_intact = site.checkout.lay_out(tree)
        empty(site.scratch)
        (site.scratch / "bin").mkdir()
        if not self.recipe.is_stack:
            site.checkout.make_repository(tree)
            (site.scratch / "bin/uv").symlink_to(find_uv_bin())
            return is_intact
        (stack,) = self.recipe.parts
        for name, target in stack.links.items():
            if not os.path.lexists(link := site.folder / name):
                # A folder of links, since tools keep their caches beside the packages.
                link.mkdir(parents=True)
                for entry in Path(Template(target).safe_substitute(site.env | _as_env(site))).glob("*"):
                    (link / entry.name).symlink_to(entry)
        if site.from_source or not stack.package:
            for name, script in shims(stack, tree, site.folder):
                write_atomic(site.scratch / "bin" / name, script, point="script", mode=0o777)
        return is_intact

    def online(self, site: Site, part: Part, downloads: Path | None = None, *, trusted: bool = True) -> Site:
        """The only kind with the network. One that is not `trusted` has no credential and no host's service."""
        access, here = registry_access(trusted=trusted), site.at(part)
        downloads = downloads or Path(here.env["DOWNLOADS"])
        here.installed.parent.mkdir(parents=True, exist_ok=True)
        files = ecosystem(part.ecosystem).installer_files() if trusted else {}
        for name, text in (files | ({".npmrc": access.npmrc} if "npm" in part.requires else {})).items():
            write_atomic(site.scratch / name, text, point="script", mode=0o600)
        # The setup role reads untrusted text, so what it wrote never has the user's values and the network.
        withheld = self.passed if not trusted or self.recipe.source == SETUP_ROLE else {}
        env = {name: value for name, value in here.env.items() if name not in withheld}
        env |= {"DOWNLOADS": str(downloads)} | (_as_env(here) if self.recipe.is_stack else {})
        env |= _expanded(part.install_environment, env) | access.env
        policy = replace(
            site.policy,
            writable=(*site.policy.writable, here.installed.parent, downloads),
            readable=(*site.policy.readable, Path(env["UV"]), *access.readable),
            network=trusted,
            proxied=not trusted,
            hosts=(),
            seconds=self.settings.sandbox.install_seconds,
        )
        return replace(here, env=env, policy=policy)

    def with_tools(self, site: Site, names: Iterable[str], tree: Tree) -> Site:
        tools = [self._tool(name, tree) for name in names]
        readable = tuple(path for tool in tools for path in tool.readable)
        return site.with_programs([tool.programs for tool in tools if tool.programs], readable)

    def identity(self, tree: Tree) -> str:
        """Everything that decides what an installation brings."""
        recipe, steps = self.recipe, list[object]()
        for part in recipe.parts:
            programs = [Path(found).resolve() for name in part.requires if (found := shutil.which(name))]
            steps.append((part.label, part.tools, part.setup, part.environment, part.install_environment))
            steps.append([(str(path), path.stat().st_mtime_ns) for path in programs])
        if recipe.is_stack:
            (stack,) = recipe.parts
            # Where code writes the installer's input, a project's name or scripts make no difference.
            distilled = {"package.json", *(() if self.existing else ("pyproject.toml", "requirements.txt"))}
            steps.append([tree.entries.get(path) for path in stack.manifests if path not in distilled])
            steps.append((stack.install, self.existing and stack.package, _requirements(stack, tree)))
        else:
            steps.append(
                [
                    (path, tree.entries[path])
                    for part in recipe.parts
                    for path in part.manifests_in(tree.entries)
                ]
            )
            steps.append((self.repository, sorted(self.passed.items())))
        return cache.digest(steps, registry_access().sources, PYTHON, sys.version)

    @contextmanager
    def _site(self, tree: Tree, pool: str, *, package: bool = False, clean: bool = False) -> Iterator[Site]:
        is_kept = bool(pool) and not self.recipe.is_stack
        identity = self.identity(tree) if pool else ""
        with ExitStack() as held:
            name = f"{cache.digest(self.project, self.focus)}-{pool}"
            root = held.enter_context(cache.kept_checkout(name, identity) if is_kept else self._temporary())
            scratch = held.enter_context(scratch_for(root))
            if self.recipe.is_stack:
                site = self._install_stack(tree, root, scratch, identity, package=package)
            else:
                site = self._describe(tree, root, scratch, root / "installed")
                if clean or not (is_kept and cache.is_whole(root, identity) and self.lay_out(site, tree)):
                    site = self._set_up(site, tree)
                    if is_kept:
                        cache.mark_whole(root, identity)
            yield site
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

    def _set_up(self, site: Site, tree: Tree) -> Site:
        root = site.checkout.root
        for name in ("ready", "products", "index"):
            (root / name).unlink(missing_ok=True)
        for name in ("tree", "installed", "cache"):
            remove_tree(root / name)
        (root / "cache").mkdir()
        site = replace(site, checkout=Checkout(root, self.repository))
        self.lay_out(site, tree)
        for part in self.recipe.parts:
            for command in part.setup:
                try:
                    self.online(site, part).install(command)
                except InstallError as error:
                    raise SetupError(part, f"$ {command}\n{error}") from error
        parts = self.recipe.parts
        site.checkout.keep_products(
            tree, lambda path: any(part.matches(part.outputs, path) for part in parts)
        )
        self.lay_out(site, tree)
        return site

    def _install_stack(self, tree: Tree, root: Path, scratch: Path, identity: str, *, package: bool) -> Site:
        """With an identity, the environment is the one that all builds share."""
        (stack,) = self.recipe.parts

        def run(command: str, into: Path, *, packages: bool = False, **variables: str) -> None:
            if not command:
                return
            site, requirements = (
                self._describe(tree, root, scratch, into, from_source=False),
                _requirements(stack, tree),
            )
            # A project's own code never gets at the shared downloads.
            runs_project = packages and not ("pyproject.toml" in stack.manifests and builds_plainly(tree))
            is_own = runs_project or re.search(r"^[\w.\[\], -]+@", requirements, re.MULTILINE)
            own = f"project-{cache.digest([tree.entries.get(path) for path in stack.manifests])}"
            site.checkout.lay_out(tree)
            write_atomic(scratch / "requirements.txt", requirements, point="script")
            variables |= {"REQUIREMENTS": str(scratch / "requirements.txt"), "EXISTING": "1" * self.existing}
            self.online(site, stack, cache.downloads(own if is_own else "shared")).install(
                command, **variables
            )

        def share(into: Path) -> None:
            run(stack.install, into, CACHED="1")
            with suppress(InstallError):  # many a repository is no package
                run(stack.package if self.existing else "", into, packages=True, CACHED="1")

        installed = cache.installed_once(identity, share) if identity else root / "installed"
        run("" if identity else stack.install, installed)
        run(stack.package if package else "", installed, packages=True)
        site = self._describe(tree, root, scratch, installed, from_source=not package)
        self.lay_out(site, tree)
        return site

    def _tool(self, name: str, tree: Tree) -> Tool:
        def install(into: Path, command: str, arguments: list[str], requires: tuple[str, ...]) -> None:
            part = Part(requires=requires)
            lab = Lab(Recipe((part,)), self.sandbox, self.settings, self.folder)
            with lab._temporary() as root, scratch_for(root) as scratch:
                site = lab._describe(tree, root, scratch, into)
                site.folder.mkdir()
                lab.online(site, part, scratch).install(command, *arguments, TOOL=str(into))

        return bring(name, install)

    def _describe(
        self, tree: Tree, root: Path, scratch: Path, installed: Path, *, from_source: bool = True
    ) -> Site:
        from uv import find_uv_bin

        checkout, limits, recipe = Checkout(root, self.repository), self.settings.sandbox, self.recipe
        shared = {"LANG": "C.UTF-8"} | {name: os.environ[name] for name in _INHERITED if name in os.environ}
        shared |= {"HOME": str(scratch), "TMPDIR": str(scratch), "TREE": str(checkout.folder), "CI": "true"}
        shared |= {"HELPERS": str(HELPERS), "PYTHON": PYTHON, "PROJECT_PYTHON": PYTHON, "UV": find_uv_bin()}
        readable = [
            installed,
            HELPERS,
            *_barriers(root),
            *(Path(path).expanduser() for path in limits.readable),
        ]
        readable += [*tree.store.object_folders(), *toolchain_paths(PYTHON, *self.programs)]
        if recipe.is_stack:
            shared |= {"NO_COLOR": "1", "PYTHONUTF8": "1"}
        else:
            downloads = cache.downloads(f"project-{cache.digest(self.project)}")
            shared |= {"DOWNLOADS": str(downloads), "BUILD_CACHE": str(root / "cache")}
            shared |= {"MEMORY_MB": str(limits.memory_mb)}
            shared |= {
                "REPORT": str(scratch / "report.xml")
            }  # so that a role can run the test command as it stands
            readable += [downloads, Path(shared["UV"]), *toolchain_paths("git")]
            (root / "cache").mkdir(exist_ok=True)
        envs, inherited = {}, _inherited_path()
        for number, part in enumerate(recipe.parts):
            try:
                tools = [self._tool(name, tree) for name in part.tools]
            except InstallError as error:
                raise SetupError(part, str(error)) from error
            own = installed / ("env" if recipe.is_stack else f"{number}/env")
            env = shared | {"INSTALLED": str(own), "PART": str(checkout.folder / part.folder)}
            env |= {"ENV": str(own)} if recipe.is_stack else {}
            env |= {
                "PATH": os.pathsep.join(
                    [*(str(tool.programs) for tool in tools if tool.programs), *inherited]
                )
            }
            env |= ecosystem(part.ecosystem).host_variables() | service_variables(part.services)
            env |= {name: value for tool in tools for name, value in tool.variables.items()}
            env |= _expanded(part.environment | (part.source_environment if from_source else {}), env)
            env["PATH"] = os.pathsep.join([str(scratch / "bin"), env["PATH"], os.defpath])
            envs[part.label] = env | dict(self.passed)
            readable += [
                *toolchain_paths(*part.requires),
                *(path for tool in tools for path in tool.readable),
            ]
            readable += readable_for(part.services)
        policy = Policy(
            writable=(checkout.folder, scratch, *(() if recipe.is_stack else (root / "cache",))),
            readable=tuple(dict.fromkeys(readable)),
            seconds=limits.test_seconds,
            memory_mb=limits.memory_mb,
            output_bytes=limits.output_bytes,
            hosts=limits.hosts,
            tcp=limits.allow_tcp,
        )
        return Site(
            checkout=checkout,
            scratch=scratch,
            env=_merged(list(envs.values()), inherited),
            policy=policy,
            sandbox=self.sandbox,
            patience=limits.test_seconds,
            limit=min(limits.max_seconds, _LIVELY_RUN * limits.test_seconds),
            part_envs=envs,
            passed=self.passed,
            services=tuple(
                {each.name: each for part in recipe.parts[::-1] for each in part.services}.values()
            ),
            from_source=from_source,
        )


def _as_env(site: Site) -> dict[str, str]:
    """A stack's own $ENV, which a variable of that name from the user must not replace."""
    return {"ENV": str(site.installed)}


def _requirements(stack: Part, tree: Tree) -> str:
    try:
        return stack_requirements(stack, tree)
    except (AttributeError, TypeError, ValueError) as error:
        raise InstallError(str(error)) from error


def _expanded(variables: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    known = {"USER_HOME": str(Path.home()), **env}
    return {name: Template(value).safe_substitute(known) for name, value in variables.items()}


def _inherited_path() -> list[str]:
    """Without HIVE's own environment, so that no installer takes it for the project's."""
    own = Path(sys.prefix, "bin").resolve() if sys.prefix != sys.base_prefix else None
    return [
        place for place in os.get_exec_path() if Path(place).is_absolute() and Path(place).resolve() != own
    ]


def _merged(envs: list[dict[str, str]], inherited: list[str]) -> dict[str, str]:
    """For a command that belongs to no one part: the first part's variables win, and it finds every part's programs."""
    merged = {name: value for env in reversed(envs) for name, value in env.items()}
    common = [*inherited, *os.defpath.split(os.pathsep)]
    places = [place for env in envs for place in env["PATH"].split(os.pathsep)]
    return merged | {"PATH": os.pathsep.join(sorted(dict.fromkeys(places), key=common.__contains__))}


def _barriers(root: Path) -> list[Path]:
    if not any(os.path.lexists(folder / name) for folder in root.parents for name in _SOUGHT_ABOVE):
        return []
    for name, text in _BARRIERS.items():
        (root / name).write_text(text)
    return [root / name for name in _BARRIERS]
