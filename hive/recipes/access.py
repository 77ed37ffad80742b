"""What a recipe's commands are given: their variables, what they may read and write, and when they have the network."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import Template

from hive.i18n import tr
from hive.recipes import browsers
from hive.recipes.checkouts import HELPERS, PYTHON, Checkout
from hive.recipes.ecosystems import ecosystem
from hive.recipes.recipe import SETUP_ROLE, Part, Recipe
from hive.recipes.registries import registry_access
from hive.recipes.services import readable_for, service_variables
from hive.recipes.tools import CachedTool
from hive.settings import schema
from hive.storage.files import write_atomic
from hive.workspace.sandbox import Policy, Sandbox, toolchain_paths
from hive.workspace.worktrees import WorkTree

_INHERITED = ("LANG", "LC_ALL", "TZ")
_LIVELY_RUN = 10  # a run that keeps printing may last this many times the longest silence

# `find_uv_bin` reads this table, and Python 3.11 lets a second thread see it half filled.
sysconfig.get_config_vars()


def offline_checkout(
    recipe: Recipe,
    tools: Sequence[Sequence[CachedTool]],
    worktree: WorkTree,
    scratch: Path,
    installed: Path,
    *,
    sandbox: Sandbox,
    limits: schema.Sandbox,
    passed: Mapping[str, str],
    readable: Iterable[Path],
    downloads: Path | None,
    from_source: bool,
) -> Checkout:
    """There is a list of `tools` for each part. A stack has no `downloads` until it is online."""
    from uv import find_uv_bin

    shared = {"LANG": "C.UTF-8"} | {name: os.environ[name] for name in _INHERITED if name in os.environ}
    shared |= {"HOME": str(scratch), "TMPDIR": str(scratch), "TREE": str(worktree.folder), "CI": "true"}
    shared |= {"HELPERS": str(HELPERS), "PYTHON": PYTHON, "PROJECT_PYTHON": PYTHON, "UV": find_uv_bin()}
    writable = [worktree.folder, scratch]
    readable = [installed, HELPERS, *readable, *worktree.barriers(), *toolchain_paths(PYTHON)]
    readable += (Path(path).expanduser() for path in limits.readable)
    if browser := browsers.find_browser():
        shared[browsers.VARIABLE] = browser
        readable += browsers.browser_paths(browser)
    if downloads:
        (build_cache := worktree.root / "cache").mkdir(exist_ok=True)
        shared |= {
            "DOWNLOADS": str(downloads),
            "BUILD_CACHE": str(build_cache),
            "MEMORY_MB": str(limits.memory_mb),
        }
        # So that a role can run the test command as it stands.
        shared |= {"REPORT": str(scratch / "report.xml")}
        writable.append(build_cache)
        readable += [downloads, Path(shared["UV"]), *toolchain_paths("git")]
    else:
        shared |= {"NO_COLOR": "1", "PYTHONUTF8": "1", "ENV": str(installed / "env")}
    envs = {}
    for number, (part, brought) in enumerate(zip(recipe.parts, tools, strict=True)):
        own = {
            "INSTALLED": shared.get("ENV", f"{installed}/{number}/env"),
            "PART": str(worktree.folder / part.folder),
        }
        envs[part.label] = _variables(part, brought, shared | own, from_source) | dict(passed)
        readable += [*toolchain_paths(*part.requires), *readable_for(part.services)]
        readable += (path for tool in brought for path in tool.readable)
    services = {each.name: each for part in reversed(recipe.parts) for each in part.services}
    return Checkout(
        worktree=worktree,
        scratch=scratch,
        env=_merged(list(envs.values())),
        policy=Policy(
            writable=tuple(writable),
            readable=tuple(dict.fromkeys(readable)),
            seconds=limits.test_seconds,
            memory_mb=limits.memory_mb,
            output_bytes=limits.output_bytes,
            hosts=limits.hosts,
            tcp=limits.allow_tcp,
        ),
        sandbox=sandbox,
        patience=limits.test_seconds,
        limit=min(limits.max_seconds, _LIVELY_RUN * limits.test_seconds),
        part_envs=envs,
        passed=passed,
        services=tuple(services.values()),
        from_source=from_source,
    )


def online_checkout(
    checkout: Checkout, recipe: Recipe, part: Part, downloads: Path | None, seconds: float, *, trusted: bool
) -> Checkout:
    """The only kind with the network. One that is not `trusted` has no credential and no host's service."""
    access, checkout = registry_access(trusted=trusted), checkout.at(part)
    downloads = downloads or Path(checkout.env["DOWNLOADS"])
    checkout.installed.parent.mkdir(parents=True, exist_ok=True)
    files = ecosystem(part.ecosystem).installer_files() if trusted else {}
    for name, text in (files | ({".npmrc": access.npmrc} if "npm" in part.requires else {})).items():
        # An earlier command may have left a link on the way.
        if (checkout.scratch / name).parent.resolve().is_relative_to(checkout.scratch):
            write_atomic(checkout.scratch / name, text, point="script", mode=0o600)
    # The setup role reads untrusted text, so what it wrote never has both the user's values and the network.
    env = checkout.env if trusted and recipe.source != SETUP_ROLE else checkout.env_without_values
    env = env | {"DOWNLOADS": str(downloads)} | ({"ENV": str(checkout.installed)} if recipe.is_stack else {})
    policy = replace(
        checkout.policy,
        writable=(*checkout.policy.writable, checkout.installed.parent, downloads),
        readable=(*checkout.policy.readable, Path(env["UV"]), *access.readable),
        network=trusted,
        proxied=not trusted,
        hosts=(),
        seconds=seconds,
    )
    return replace(
        checkout,
        env=env | _expanded(part.install_environment, env) | access.env,
        policy=policy,
        step=tr("installing"),
    )


def users_path() -> list[str]:
    """Without HIVE's own environment, so that no installer takes it for the project's."""
    own = Path(sys.prefix, "bin").resolve() if sys.prefix != sys.base_prefix else None
    return [
        place for place in os.get_exec_path() if Path(place).is_absolute() and Path(place).resolve() != own
    ]


def _variables(
    part: Part, tools: Sequence[CachedTool], given: dict[str, str], from_source: bool
) -> dict[str, str]:
    path = [*(str(tool.programs) for tool in tools if tool.programs), *users_path()]
    env = given | {"PATH": os.pathsep.join(path)}
    env |= ecosystem(part.ecosystem).host_variables() | service_variables(part.services)
    env |= {name: value for tool in tools for name, value in tool.variables.items()}
    env |= _expanded(part.environment | (part.source_environment if from_source else {}), env)
    return env | {"PATH": os.pathsep.join([f"{given['HOME']}/bin", env["PATH"], os.defpath])}


def _expanded(variables: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    known = {"USER_HOME": str(Path.home()), **env}
    return {name: Template(value).safe_substitute(known) for name, value in variables.items()}


def _merged(envs: list[dict[str, str]]) -> dict[str, str]:
    """For a command that belongs to no one part: the first part's variables win, and it finds every part's programs."""
    merged = {name: value for env in reversed(envs) for name, value in env.items()}
    common = [*users_path(), *os.defpath.split(os.pathsep)]
    places = [place for env in envs for place in env["PATH"].split(os.pathsep)]
    return merged | {"PATH": os.pathsep.join(sorted(dict.fromkeys(places), key=common.__contains__))}
