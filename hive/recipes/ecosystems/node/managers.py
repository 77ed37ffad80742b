"""npm, pnpm, Yarn and Bun: how each installs from its lock file, and how it declares a package."""

import re
from dataclasses import dataclass, field

from hive.recipes.ecosystems.node.project import MANIFEST, Package
from hive.recipes.folders import table

LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
}
_IN_MEMBER = 'cd "./$MEMBER" && '


@dataclass(frozen=True)
class Manager:
    name: str
    source: str
    lock_file: str
    install: str  # frozen, where there is a lock file
    loose_install: str  # for a lock file that is out of date
    add: str
    add_dev: str
    lock: str
    build_members: str
    tools: tuple[str, ...] = ()
    node: str = ""  # the versions that it runs on
    environment: dict[str, str] = field(default_factory=dict)
    install_environment: dict[str, str] = field(default_factory=dict)


def manager_of(package: Package) -> Manager:
    folder, declared = package.folder, table(package.manifest, "devEngines", "packageManager")
    field_text = package.manifest.get("packageManager") or f"{declared.get('name')}@{declared.get('version')}"
    named = re.match(r"\^?(npm|pnpm|yarn|bun)@\D{0,2}(\d+(?:\.\d+){0,2}(?:-[\w.]+)?)?", str(field_text))
    locks = [lock for lock in LOCKS if lock in folder and (not named or LOCKS[lock] == named[1])]
    # Of two lock files one is left over, and CI tells which.
    workflows = "".join(folder.ci.values())
    used = [lock for lock in locks if re.search(rf"\b{LOCKS[lock]} (ci|i|install)\b", workflows)]
    lock = next(iter(used or locks), "")
    name = named[1] if named else LOCKS.get(lock, "pnpm" if "pnpm-workspace.yaml" in folder else "npm")
    make = {"npm": _npm, "pnpm": _pnpm, "yarn": _yarn, "bun": _bun}[name]
    return make(package, lock, (named and named[2]) or "")


def _npm(package: Package, lock: str, version: str) -> Manager:
    def tolerant(command: str, arguments: str = "") -> str:
        """Many a project's peer dependencies only resolve as npm 6 had it."""
        return f"{command}{arguments} || {command} --legacy-peer-deps{arguments}"

    is_old = bool(re.search(r'"lockfileVersion":\s*1\b', package.folder.text(lock)[:500])) if lock else False
    declare = "npm install --package-lock-only --ignore-scripts" + " --lockfile-version=1" * is_old
    unlocked = tolerant("npm install --no-package-lock")
    # A new project has its lock file only in the last check.
    either = f"if [ -f package-lock.json ]; then {tolerant('npm ci')}; else {unlocked}; fi"
    return Manager(
        "npm",
        lock or MANIFEST,
        lock or "package-lock.json",
        install=tolerant("npm ci") if lock else either,
        loose_install=tolerant("npm install --no-save") if lock else "",
        add=_IN_MEMBER + "{ " + tolerant(f"{declare} --save", ' "$@"') + "; }",
        add_dev=_IN_MEMBER + "{ " + tolerant(f"{declare} --save-dev", ' "$@"') + "; }",
        lock=tolerant(declare),
        build_members="npm run build --workspaces --if-present",
        tools=(f"npm:npm@{version}",) if version else (),
    )


def _pnpm(package: Package, lock: str, version: str) -> Manager:
    text = package.folder.text(lock)[:200] if lock else ""
    written = re.search(r"lockfileVersion: *['\"]?(\d+(?:\.\d)?)", text)
    workflows = "".join(package.folder.ci.values())
    in_ci = re.search(r"pnpm/action-setup.*\n(?:.*\n){0,2}?\s+version: *['\"]?(\d+)", workflows)
    settings = package.folder.yaml("pnpm-workspace.yaml")
    # Versions 9 and later write one format. From 10, a dependency's build script runs only if it is listed.
    is_newer = settings.keys() - {"packages", "catalog", "catalogs"}
    modern = "10" if is_newer or "onlyBuiltDependencies" in table(package.manifest, "pnpm") else "9"
    by_format = {"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"}.get(written[1] if written else "")
    version = version or by_format or (in_ci[1] if in_ci else modern)
    store = '--store-dir "$DOWNLOADS/pnpm"'
    install = f"pnpm install {store} --package-import-method=copy"
    declare = f"{_IN_MEMBER}pnpm add {store} --lockfile-only --ignore-scripts --ignore-workspace-root-check"
    return Manager(
        "pnpm",
        lock or MANIFEST,
        "pnpm-lock.yaml",
        install=f"{install} --frozen-lockfile" if lock else f"{install} --no-lockfile",
        loose_install=f"{install} --no-frozen-lockfile" if lock else "",
        add=f'{declare} "$@"',
        add_dev=f'{declare} --save-dev "$@"',
        lock=f"pnpm install {store} --lockfile-only --no-frozen-lockfile --ignore-scripts",
        build_members="pnpm -r run build",
        tools=(f"npm:pnpm@{version}",),
        # The requests of version 6 fail from Node 20 on.
        node=">=22.13" if _major(version) >= 11 else "<20" if _major(version) < 7 else "",
        # It would otherwise try to install before a script, when there is no network.
        environment={"pnpm_config_verify_deps_before_run": "false"},
    )


def _yarn(package: Package, lock: str, version: str) -> Manager:
    written = re.search(r"__metadata:\s+version: (\d+)", package.folder.text(lock)[:500]) if lock else None
    major = _major(version) if version else 1 if not written else 4 if int(written[1]) >= 7 else 3
    if major > 1:
        return _berry(package, lock, version if _major(version or "0") > 2 else str(major))
    flags = "--non-interactive --ignore-engines"
    declare = f"{_IN_MEMBER}yarn add {flags} --ignore-scripts --ignore-workspace-root-check"
    return Manager(
        "yarn",
        lock or MANIFEST,
        "yarn.lock",
        install=f"yarn install {flags} " + ("--frozen-lockfile" if lock else "--no-lockfile"),
        loose_install=f"yarn install {flags} --pure-lockfile" if lock else "",
        add=f'{declare} "$@"',
        add_dev=f'{declare} --dev "$@"',
        lock=f"yarn install {flags} --ignore-scripts",
        build_members="npm run build --workspaces --if-present",
        tools=("npm:yarn@1",),
        environment={"YARN_IGNORE_ENGINES": "true"},
        install_environment={"YARN_CACHE_FOLDER": "$DOWNLOADS/yarn"},
    )


def _berry(package: Package, lock: str, version: str) -> Manager:
    # It does not read .npmrc, where the user's registry is.
    has_own = "npmRegistryServer" in package.folder.yaml(".yarnrc.yml")
    yarn = "yarn" if has_own else 'YARN_NPM_REGISTRY_SERVER="$(cd "$HOME" && npm config get registry)" yarn'
    mode = "" if _major(version) < 3 else " --mode=update-lockfile"
    return Manager(
        "yarn",
        lock or MANIFEST,
        "yarn.lock",
        install=f"{yarn} install" + " --immutable" * bool(lock),
        loose_install="",  # it runs no script while its lock file is out of date
        add=f'{_IN_MEMBER}{yarn} add{mode} "$@"',
        add_dev=f'{_IN_MEMBER}{yarn} add{mode} --dev "$@"',
        lock=f"{yarn} install{mode}",
        build_members=f"yarn workspaces foreach {'--all ' * (_major(version) > 3)}--topological-dev run build",
        tools=(f"npm:@yarnpkg/cli-dist@{version}",),
        # Under Plug'n'Play a runner could be started only by Yarn, and could not load HIVE's reporters.
        environment={
            "YARN_NODE_LINKER": "node-modules",
            "YARN_NM_MODE": "classic",
            "YARN_ENABLE_TELEMETRY": "0",
            "YARN_GLOBAL_FOLDER": "$BUILD_CACHE/yarn",
        },
        install_environment={"YARN_GLOBAL_FOLDER": "$DOWNLOADS/berry", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"},
    )


def _bun(_: Package, lock: str, version: str) -> Manager:
    install, only_lock = "bun install --backend=copyfile", "--lockfile-only --ignore-scripts"
    return Manager(
        "bun",
        lock or MANIFEST,
        lock or "bun.lock",
        install=f"{install} --frozen-lockfile" if lock else f"{install} --no-save",
        loose_install=f"{install} --no-save" if lock else "",
        add=f'{_IN_MEMBER}bun add {only_lock} "$@"',
        add_dev=f'{_IN_MEMBER}bun add {only_lock} --dev "$@"',
        lock=f"bun install {only_lock}",
        build_members="bun run --filter '*' build",
        tools=(f"npm:bun@{version or 1}",),
        install_environment={"BUN_INSTALL_CACHE_DIR": "$DOWNLOADS/bun"},
    )


def _major(version: str) -> int:
    return int(version.partition(".")[0])
