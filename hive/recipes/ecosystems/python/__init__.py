"""Python: uv, Poetry, PDM, Pipenv, pip, tox and conda; pytest, unittest and Django's runner."""

import os
import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement

from hive.recipes import ci
from hive.recipes.ecosystems import ecosystem
from hive.recipes.ecosystems.base import Ecosystem
from hive.recipes.ecosystems.python import declaring, linters
from hive.recipes.ecosystems.python.installers import PIP, PYTHON, VENV, Installer, installers
from hive.recipes.ecosystems.python.project import CHECKING, TESTING, PythonProject, chosen, ini
from hive.recipes.ecosystems.python.runners import PYTEST, runners
from hive.recipes.folders import Folder, table
from hive.recipes.manifests import package_name
from hive.recipes.recipe import Part
from hive.recipes.stacks import built_in_stacks

_STACK = built_in_stacks()["python"]
_TOOLS = (
    "pytest",
    "mypy",
    "ruff",
    "black",
    "flake8",
    "isort",
    "pylint",
    "bandit",
    "coverage",
    "ty",
    "tox",
    "nox",
)
_DEVELOPMENT = re.compile(
    rf"{'|'.join(_TOOLS)}|pytest-.*|flake8-.*|types-.*|.*-stubs|hypothesis|freezegun|time-machine|responses|respx"
    r"|requests-mock|mock|pyfakefs|factory-boy|syrupy|testfixtures|moto|pyright|pre-commit"
)
_NATIVE = (
    "*.c",
    "*.cc",
    "*.cpp",
    "*.h",
    "*.hpp",
    "*.pyx",
    "*.pxd",
    "*.rs",
    "Cargo.toml",
    "meson.build",
    "CMakeLists.txt",
)
_MOST_CANDIDATES = 5


def _ensuring(package: str) -> str:
    return f"python -c 'import {package}' 2>/dev/null || {PIP} {package}"


class Python(Ecosystem):
    markers = (
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "Pipfile",
        "environment.yml",
        "environment.yaml",
        "tox.ini",
        "manage.py",
    )
    suffixes = (".py",)
    registry = "pypi"
    package_format = "name or name>=version"
    defaults = Part(
        ecosystem="python",
        manifests=(
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "*requirements*.txt",
            "requirements/*.txt",
            "Pipfile",
            "environment.y*ml",
            "tox.ini",
            "uv.toml",
        ),
        environment={
            "PATH": "$INSTALLED/bin:$PATH",
            "VIRTUAL_ENV": "$INSTALLED",
            "PYTHONPATH": "$HELPERS/python",
            "PYTHONHASHSEED": "0",
            "UV_PROJECT_ENVIRONMENT": "$INSTALLED",
            "UV_NO_SYNC": "1",
        },
        install_environment={
            "UV_CACHE_DIR": "$DOWNLOADS/uv",
            "PIP_REQUIRE_VIRTUALENV": "1",  # with no sandbox, a bare `pip` would be the machine's
            "UV_LINK_MODE": "copy",
            "UV_COMPILE_BYTECODE": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "XDG_CACHE_HOME": "$DOWNLOADS",
            "CONDA_PKGS_DIRS": "$DOWNLOADS/conda",
            "CARGO_HOME": "$DOWNLOADS/cargo",
            "PDM_CHECK_UPDATE": "false",
            "POETRY_KEYRING_ENABLED": "false",
        },
        setup=(VENV, f"{PIP} pytest"),
        outputs=("build/", "*.egg-info/", "target/"),
        test=PYTEST,
        test_some=f'{PYTEST} "$@"',
        list_tests=f"{PYTEST} --collect-only",
        test_files=_STACK.test_files,
        test_pattern=_STACK.test_pattern,
        test_example=_STACK.test_example,
        canary=_STACK.canary,
        source_files=_STACK.source_files,
        runner_files=(*_STACK.runner_files, "hive_*.py"),
        check_files=linters.CONFIGURATION,
        generated=(*_STACK.generated, "*.so", ".tox/"),
        coverage=_STACK.coverage,
    )

    def detect(self, folder: Folder) -> list[Part]:
        project = PythonProject(folder)
        if "pyproject.toml" not in folder and not any(path.endswith(".py") for path in folder.files):
            return []
        is_bare_workspace = project.members and "project" not in project.pyproject
        if is_bare_workspace and project.inner and not folder.glob("/tests/", "/test/"):
            return []  # its members are the parts
        ways, (usual, *others) = list(installers(project)), runners(project)
        parts = [self._part(project, installer, usual) for installer in ways][:_MOST_CANDIDATES]
        parts += [self._part(project, ways[0], runner) for runner in others]
        generating, filling, source = ci.groundwork(folder)
        if generating or filling:
            first = parts[0]
            sources = first.sources | {"prepare": source}
            setup = (*first.setup, *generating)
            parts.insert(0, replace(first, setup=setup, prepare=" && ".join(filling), sources=sources))
        return [part for number, part in enumerate(parts) if part not in parts[:number]]

    def covers(self, parent: Folder, child: Folder) -> bool:
        """A folder with only a list of requirements, or Django's manage.py, is no project of its own."""
        project, inner = PythonProject(parent), child.path[len(parent.path) :].strip("/")
        if inner in project.members:
            return inner not in project.inner
        return project.is_package and not PythonProject(child).is_package

    def compiles(self, folder: Folder) -> tuple[str, ...]:
        return ("rust",) if re.search(r"maturin|setuptools[-_]rust", folder.text("pyproject.toml")) else ()

    def host_variables(self) -> dict[str, str]:
        return ecosystem("rust").host_variables()

    def reordering(self, env: Mapping[str, str], seed: int) -> dict[str, str]:
        return {
            "PYTHONHASHSEED": str(seed),
            "PYTHONPATH": os.pathsep.join(filter(None, [env.get("PYTHONPATH"), f"{env['HELPERS']}/python"])),
            "PYTEST_ADDOPTS": f"{env.get('PYTEST_ADDOPTS', '')} -p hive_order".lstrip(),
        }

    def with_programs(self, part: Part, programs: Sequence[str]) -> Part:
        added = [f'[ -x "$INSTALLED/bin/{name}" ] || {PIP} {name}' for name in programs if name in _TOOLS[1:]]
        if part.install:
            steps = [part.install, *(step.replace("uv pip", '"$UV" pip') for step in added)]
            return replace(part, install=" &&\n".join(f"(\n{step}\n)" for step in steps)) if added else part
        return replace(part, setup=tuple(dict.fromkeys((*part.setup, *added))))

    def blank_test(self, folder: Folder, beside: str, name: str) -> tuple[str, str]:
        return re.sub(r"((?<=\w)_tests?)?\.py$", rf"_{name}\g<0>", beside), ""

    def is_package(self, entry: str) -> bool:
        with suppress(InvalidRequirement):
            return not Requirement(entry).url
        return False

    def is_dev_package(self, entry: str) -> bool:
        return bool(_DEVELOPMENT.fullmatch(package_name(entry)))

    def with_packages(self, folder: Folder, entries: Sequence[str], *, dev: bool) -> Mapping[str, str]:
        return declaring.with_packages(PythonProject(folder), entries, dev=dev)

    def check_settings(self, name: str, text: str) -> Any:
        if name == "setup.cfg":
            sections = ini(text)
            return {each: sections[each] for each in sections if each.startswith(linters.SECTIONS)}
        with suppress(tomllib.TOMLDecodeError):
            tools = table(tomllib.loads(text), "tool") if name == "pyproject.toml" else {}
            return {section: tools[section] for section in linters.SECTIONS if section in tools}
        return None

    def _part(self, project: PythonProject, installer: Installer, runner: dict[str, Any]) -> Part:
        folder, (python, asked_in) = project.folder, project.interpreter
        runner, fields = dict(runner), dict(installer.fields)
        checks, formatters, needed = linters.linters(project, installer.brings)
        needed += ["pytest"] if "hive_pytest" in runner["test"] and "pytest" not in installer.brings else []
        sources = {"setup": installer.source, "test": runner.pop("source"), "tools": asked_in}
        requires = (*fields.pop("requires", ()), *(("cargo", "cc") if self.compiles(folder) else ()))
        is_installed = project.is_package and not re.search(r"--no-root|-r pyproject", installer.setup[-1])
        importable = {} if is_installed else {"PYTHONPATH": "$PART:$PART/src:$HELPERS/python"}
        native = _NATIVE if is_installed and folder.glob(*_NATIVE) else ()
        return replace(
            self.defaults,
            folder=folder.path,
            requires=requires,
            tools=(*([f"python:{python}"] if python else ()), *fields.pop("tools", ())),
            manifests=(*self.defaults.manifests, *native),
            environment=self.defaults.environment | _variables(project) | importable,
            setup=(*installer.setup, *map(_ensuring, needed)),
            # The anchored rules keep a task from shadowing the runner. A project that is the runner has those files.
            runner_files=tuple(
                rule for rule in self.defaults.runner_files if not (rule[0] == "/" and folder.glob(rule))
            ),
            checks=tuple(checks),
            formatters=tuple(formatters),
            sources={name: source for name, source in sources.items() if source},
            **(_as_a_user(project) if is_installed else {}),
            test_files=(*runner.pop("test_files"), *(f"!/{each}/**" for each in project.inner)),
            **fields,
            **runner,
        )


def _as_a_user(project: PythonProject) -> dict[str, Any]:
    """An installation from a built package, with no development dependency, in which the changed modules must import."""
    for_development = chosen(project.extras, TESTING, CHECKING)
    extras = [name for name in project.extras if name not in for_development and "doc" not in name]
    install = f'UV_COMPILE_BYTECODE=0 {PIP} --python "$TMPDIR/user"'
    whole = f"{install} {shlex.quote('.[' + ','.join(extras) + ']')} 2>/dev/null || " if extras else ""
    return {
        "package": f'uv venv -q --no-project {PYTHON} "$TMPDIR/user" && {{ {whole}{install} .; }}',
        "smoke": '"$TMPDIR/user/bin/python" -I "$HELPERS/python/hive_imports.py" "$@"',
    }


def _variables(project: PythonProject) -> dict[str, str]:
    """Those that the project sets for its tests, in tox or on pytest's command line."""
    given = project.tox.get("setenv") or project.tox.get("set_env") or {}
    pairs = re.findall(r"(?m)^\s*(\w+) *= *(.*)", given) if isinstance(given, str) else table(given).items()
    plain = {name: value for name, value in pairs if isinstance(value, str) and not re.search(r"[{$]", value)}
    plain |= next((job.variables("pytest") for job in project.jobs if job.calls("pytest")), {})
    reserved = ("PYTHON", "COVERAGE", "PATH", "_")
    return {name: value for name, value in plain.items() if not name.startswith(reserved)}


ECOSYSTEM = Python()
