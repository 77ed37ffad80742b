"""Each of Python's package managers: how it installs a project, adds a package and refreshes its lock file."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from hive.recipes import ci
from hive.recipes.ecosystems.python.project import CHECKING, TESTING, PythonProject, chosen
from hive.recipes.folders import Folder, strings, table, tables
from hive.recipes.manifests import package_name
from hive.recipes.tools import conda_program

PYTHON = '--python "$PROJECT_PYTHON"'
VENV = f'uv venv -q --allow-existing --no-project {PYTHON} "$INSTALLED"'
PIP = "uv pip install -q ${UV_NO_INDEX:+--no-index}"
_CONDA_NAMES = {"pytorch": "torch", "matplotlib-base": "matplotlib", "psycopg2": "psycopg2-binary"}


@dataclass(frozen=True)
class Installer:
    source: str
    setup: tuple[str, ...]
    brings: frozenset[str] = frozenset()  # the packages that it is known to install
    fields: dict[str, Any] = field(default_factory=dict)  # more of the part's


def installers(project: PythonProject) -> Iterator[Installer]:
    """The likeliest first. The project's own manager, if it has one, is the only kind that is tried."""
    folder = project.folder
    if "poetry.lock" in folder or (project.tool("poetry") and not folder.first("uv.lock", "pdm.lock")):
        yield from _poetry(project)
    elif "uv.lock" in folder or project.workspace.members or project.tool("uv", "sources"):
        yield from _uv(project)
    elif "pdm.lock" in folder or project.tool("pdm", "dev-dependencies"):
        yield from _pdm(project)
    elif "Pipfile" in folder:
        yield _pipenv(project)
    else:
        yield from _conda(project)
        by_pip, by_tox = list(_pip(project)), list(_tox(project))
        yield from (*by_pip, *by_tox) if "pytest" in by_pip[0].brings else (*by_tox, *by_pip)


def _names(*lists: Iterable[str]) -> frozenset[str]:
    return frozenset(package_name(entry) for entries in lists for entry in entries)


def _flags(option: str, values: Iterable[str]) -> str:
    return "".join(f" {option} {shlex.quote(value)}" for value in values)


def _installed_by_ci(project: PythonProject) -> tuple[list[str], list[str], list[str]]:
    """The extras, groups and requirement files that the first job to run the tests installs."""
    testing = (
        job for job in project.jobs[1:] if job.calls("pytest") or job.calls("unittest") or job.calls("make")
    )
    words = [word for job in list(testing)[:1] for command in job.commands for word in command]
    bracketed = (found for word in words for found in re.findall(r"^(?:-e)?\.\[(.*)\]$", word))
    extras = [name for found in bracketed for name in found.split(",")]
    extras += list(project.extras) if "--all-extras" in words else ci.option_values(words, "--extra", "-E")
    extras += re.findall(r"[\w-]+", " ".join(strings(project.tox.get("extras"))))
    groups = re.findall(r"[\w-]+", " ".join(strings(project.tox.get("dependency_groups"))))
    groups += [
        name for value in ci.option_values(words, "--group", "--with", "-G") for name in value.split(",")
    ]
    return extras, groups, ci.option_values(words, "-r", "--requirement")


def _choices(project: PythonProject, groups: dict[str, list[str]]) -> Iterator[tuple[list[str], list[str]]]:
    """Extras and groups to install: first all that tests and checks need, then less, in case those conflict, then more."""
    extras, named_groups, _ = _installed_by_ci(project)
    tried = []
    for choice in (
        (
            chosen(project.extras, TESTING, CHECKING, named=extras),
            chosen(groups, TESTING, CHECKING, named=named_groups),
        ),
        (chosen(project.extras, TESTING), chosen(groups, TESTING)),
        (list(project.extras), chosen(groups, TESTING, named=named_groups)),
    ):
        if choice not in tried:
            tried.append(choice)
            yield choice


def _brought(project: PythonProject, extras: list[str], groups: Iterable[list[str]]) -> frozenset[str]:
    return _names(*(project.extras[name] for name in extras), *groups)


def _uv(project: PythonProject) -> Iterator[Installer]:
    lock = posixpath.relpath(f"/{project.workspace.folder.rooted('uv.lock')}", f"/{project.folder.path}")
    is_locked = lock in project.folder
    # Tests and checks go into the group that holds the test runner.
    home = next(
        (name for name in chosen(project.groups, TESTING) if "pytest" in _names(project.groups[name])), "dev"
    )
    add = f'cd "$MEMBER" && uv add -q {PYTHON} --no-sync'
    fields = {
        "add": f'{add} "$@"',
        "add_dev": f'{add} --group {home} "$@"',
        "lock": f"uv lock -q {PYTHON}",
        "lock_files": (lock if "/" in lock else f"/{lock}",),
    }
    members = [
        PythonProject(Folder(project.folder.tree, project.folder.rooted(path))) for path in project.members
    ]
    in_members = [entry for member in members for entry in member.groups.get("dev", ())]
    for extras, groups in _choices(project, project.groups):
        command = f"uv sync -q {PYTHON}{' --frozen' * is_locked}{' --all-packages' * bool(members)}"
        command += _flags("--extra", extras) + _flags("--group", groups)
        usual = strings(project.tool("uv").get("dev-dependencies")), in_members
        brings = _brought(project, extras, (*(project.groups[name] for name in groups), *usual))
        yield Installer("uv.lock" if is_locked else "pyproject.toml", (command,), brings, fields)


def _poetry(project: PythonProject) -> Iterator[Installer]:
    # Another version would rewrite the whole lock file in its own format.
    found = re.search(r"generated by Poetry (1\.[5-9]|[2-9]\.\d+)\.\d+", project.folder.text("poetry.lock"))
    groups = {
        name: list(table(group, "dependencies")) for name, group in project.tool("poetry", "group").items()
    }
    home = next((name for name, entries in groups.items() if "pytest" in entries), "dev")
    add = f"{VENV} && poetry add -q -n --lock"
    fields = {
        "tools": (f"pypi:poetry=={found[1]}.*" if found else "pypi:poetry",),
        "add": f'{add} "$@"',
        "add_dev": f'{add} --group {shlex.quote(home)} "$@"',
        "lock": f"{VENV} && poetry lock -n{' --no-update' if found and found[1].startswith('1.') else ''}",
        "lock_files": ("/poetry.lock",),
    }
    source = project.folder.first("poetry.lock", "pyproject.toml")
    optional = {
        name: groups[name] for name in groups if project.tool("poetry", "group", name).get("optional")
    }
    for extras, wanted in _choices(project, optional):
        usual = [
            entries
            for name, entries in (groups | project.groups).items()
            if name in wanted or name not in optional
        ]
        brings = _brought(project, extras, (*usual, list(project.tool("poetry", "dev-dependencies"))))
        command = "poetry install -n --compile" + _flags("--extras", extras) + _flags("--with", wanted)
        yield Installer(source, (VENV, command), brings, fields)
        yield Installer(source, (VENV, f"{command} --no-root"), brings, fields)


def _pdm(project: PythonProject) -> Iterator[Installer]:
    declared = project.tool("pdm", "dev-dependencies")
    groups = {name: strings(entries) for name, entries in declared.items()} | project.groups
    locked = strings(table(project.folder.toml("pdm.lock"), "metadata").get("groups"))
    home = next((name for name, entries in groups.items() if "pytest" in _names(entries)), "dev")
    add = f"{VENV} && pdm add -q --no-sync"
    fields = {
        "tools": ("pypi:pdm[locked]",),
        "add": f'{add} "$@"',
        "add_dev": f'{add} -dG {shlex.quote(home)} "$@"',
        "lock": f"{VENV} && {{ pdm lock --check -q || pdm lock -q --update-reuse; }}",
        "lock_files": ("/pdm.lock",),
    }
    for extras, wanted in _choices(project, groups):
        names = [name for name in (*extras, *wanted) if name in locked or not locked]
        command = ("pdm sync" if "pdm.lock" in project.folder else "pdm install") + _flags("-G", names)
        brings = _brought(project, extras, (groups[name] for name in wanted))
        yield Installer(project.folder.first("pdm.lock", "pyproject.toml"), (VENV, command), brings, fields)


def _pipenv(project: PythonProject) -> Installer:
    is_locked, pipfile = "Pipfile.lock" in project.folder, project.folder.toml("Pipfile")
    add = f"{VENV} && pipenv upgrade"
    fields = {
        "tools": ("pypi:pipenv",),
        "add": f'{add} "$@"',
        "add_dev": f'{add} --dev "$@"',
        "lock": f"{VENV} && {{ pipenv verify || pipenv lock; }}",
        "lock_files": ("/Pipfile.lock",),
    }
    command = "pipenv sync --dev" if is_locked else "pipenv install --dev --skip-lock"
    brings = _names(table(pipfile, "packages"), table(pipfile, "dev-packages"))
    return Installer("Pipfile.lock" if is_locked else "Pipfile", (VENV, command), brings, fields)


def _conda(project: PythonProject) -> Iterator[Installer]:
    if not (file := project.folder.first("environment.yml", "environment.yaml")):
        return
    listed = project.folder.yaml(file).get("dependencies")
    from_pip = [entry for item in tables(listed) for entry in strings(item.get("pip"))]
    entries = [entry.rpartition("::")[2].replace(" ", "") for entry in strings(listed)]
    itself = (f"{PIP} --no-deps -e .",) if project.is_package else ()
    if conda := conda_program():
        create = f'PIP_REQUIRE_VIRTUALENV=0 {conda} env create -q -y -p "$INSTALLED" -f {file}'
        yield Installer(file, (create, *itself), _names(entries, from_pip), {"requires": (conda,)})
    # Without conda, the packages of the same names on PyPI are the nearest thing.
    wanted = [re.sub(r"(?<![<>=!~])=+([\d.]*\d)[^,]*$", r"==\1.*", entry) for entry in entries]
    wanted = [
        _CONDA_NAMES.get(package_name(entry), entry)
        for entry in wanted
        if package_name(entry) not in ("python", "pip")
    ]
    wanted += [
        word for entry in from_pip for word in (entry.split(None, 1) if entry.startswith("-") else [entry])
    ]
    install = (f"{PIP} {shlex.join(wanted)}",) if wanted else ()
    yield Installer(file, (VENV, *install, *itself), _names(entries, from_pip))


def _tox(project: PythonProject) -> Iterator[Installer]:
    if project.tox.keys() & {"deps", "extras", "dependency_groups"}:
        command = 'tox devenv -q -e py -x "testenv.base_python=$PROJECT_PYTHON" --workdir "$TMPDIR/tox" "$INSTALLED"'
        brings = _names("\n".join(strings(project.tox.get("deps"))).split("\n"))
        yield Installer(project.tox_file, (command,), brings, {"tools": ("pypi:tox tox-uv",)})


def _pip(project: PythonProject) -> Iterator[Installer]:
    files, named = project.requirement_files, _installed_by_ci(project)[2]

    def purpose(path: str) -> str:
        return re.sub(r"requirements|\.txt$|[-_/.]", "", path)

    usual = [path for path in files if purpose(path) in ("", "base", "default", "common", "main")]
    for_tests = [path for path in files if TESTING.fullmatch(purpose(path))]
    for_checks = [path for path in files if CHECKING.fullmatch(purpose(path))]
    choices = list(_choices(project, project.groups))
    fullest = [*usual, *for_tests, *for_checks, *(path for path in named if path in project.folder)]
    leanest = [*usual, *([path for path in for_tests if "test" in path] or for_tests)]
    tries = [(choices[0], fullest), *((choice, leanest) for choice in choices[1:] or choices)]
    source = next(iter(fullest), "") or project.folder.first("setup.py", "pyproject.toml", "setup.cfg")
    for (extras, groups), paths in tries:
        target = f".[{','.join(extras)}]" if extras else "."
        itself = f" -e {shlex.quote(target)}" if project.is_package else ""
        rest = _flags("-r", dict.fromkeys(paths)) + _flags("--group", groups)
        in_files = (files.get(path, []) for path in paths)
        brings = _brought(project, extras, (*(project.groups[name] for name in groups), *in_files))
        yield Installer(source, (VENV, PIP + itself + rest) if itself + rest else (VENV,), brings)
    if "project" in project.pyproject and "build-system" not in project.pyproject:
        # An application that lists its dependencies, and that no backend could package.
        command = f"{PIP} -r pyproject.toml{_flags('--extra', extras)}{rest}"
        yield Installer("pyproject.toml", (VENV, command), brings)
