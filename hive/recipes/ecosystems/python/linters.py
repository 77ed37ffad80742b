"""The linters, type checkers and formatters that a Python project is configured for."""

import re
import shlex
from collections.abc import Collection

from hive.recipes.ecosystems.python.project import PythonProject, ini
from hive.recipes.recipe import Check

CONFIGURATION = (
    "ruff.toml",
    ".ruff.toml",
    "mypy.ini",
    ".mypy.ini",
    ".flake8",
    ".isort.cfg",
    ".pylintrc",
    "pyrightconfig.json",
)
SECTIONS = ("ruff", "mypy", "black", "isort", "flake8", "pylint", "pyright")
_SOURCE = ("*.py", "*.pyi")


def linters(project: PythonProject, installed: Collection[str]) -> tuple[list[Check], list[Check], list[str]]:
    """Checks, formatters, and the packages that they need in the project's own environment."""
    folder, checks, formatters, needed = project.folder, list[Check](), list[Check](), list[str]()

    def configured(tool: str, *files: str) -> str:
        shared = {
            "pyproject.toml": project.tool(tool),
            "setup.cfg": tool in project.setup_cfg,
            "tox.ini": tool in ini(folder.text("tox.ini")),
        }
        _, called_in = project.call(tool) or ([], "")
        return folder.first(*files) or next((name for name in shared if shared[name]), called_in)

    def check(name: str, command: str, source: str) -> Check:
        tool = name.split()[0]
        tools = () if tool in installed else (f"pypi:{tool}",)
        return Check(name, command, _SOURCE, tools=tools, source=source)

    if source := configured("ruff", "ruff.toml", ".ruff.toml"):
        checks.append(check("ruff", 'ruff check --no-fix --force-exclude "$@"', source))
        # Only if the project has that rule on: an import out of order is nothing to pay a model for.
        formatters.append(
            check("ruff imports", 'ruff check -q --fix-only --fixable I --force-exclude "$@"', source)
        )
        is_called = any(call[:1] == ["format"] for job in project.jobs for call in job.calls("ruff"))
        if is_called or project.tool("ruff", "format") or "[format]" in folder.text(source):
            formatters.append(check("ruff format", 'ruff format -q --force-exclude "$@"', source))
    if source := configured("isort", ".isort.cfg"):
        formatters.append(check("isort", 'isort -q --filter-files "$@"', source))
    hooks = folder.text(".pre-commit-config.yaml")
    # A project that has moved to ruff's formatter often keeps black's settings.
    uses_ruff = any(each.name == "ruff format" for each in formatters) or "ruff-format" in hooks
    if (source := configured("black")) and not uses_ruff:
        formatters.append(check("black", 'black -q "$@"', source))
    if source := configured("flake8", ".flake8"):
        checks.append(check("flake8", 'flake8 "$@"', source))
    is_used = "mypy" in installed or project.call("mypy")
    if (source := configured("mypy", "mypy.ini", ".mypy.ini")) and is_used and "mirrors-mypy" not in hooks:
        checks.append(_mypy(project, source))
        needed += [] if "mypy" in installed else ["mypy"]  # it has to see the project's dependencies
    if "pyright" in installed and (source := configured("pyright", "pyrightconfig.json")):
        checks.append(_pyright(project, source))
    return checks, formatters, needed


def _pyright(project: PythonProject, source: str) -> Check:
    """PyPI's pyright only downloads npm's when it first runs, and by then there is no network."""
    is_json = source.endswith(".json")
    # Files on the command line would take the place of those that the project has chosen.
    if '"include"' in project.folder.text(source) if is_json else "include" in project.tool("pyright"):
        return Check("pyright", "pyright", tools=("npm:pyright",), source=source)
    return Check("pyright", 'pyright "$@"', _SOURCE, tools=("npm:pyright",), source=source)


def _mypy(project: PythonProject, source: str) -> Check:
    settings = project.tool("mypy") or ini(project.folder.text(source)).get("mypy", {})
    command = 'mypy --cache-dir="$BUILD_CACHE/mypy" --no-pretty'
    arguments, called_in = project.call("mypy") or ([], "")
    if arguments and not any(re.search(r"[$*{]", word) for word in arguments):
        return Check("mypy", f"{command} {shlex.join(arguments)}", source=called_in)
    if settings.keys() & {"files", "packages", "modules"}:
        return Check("mypy", command, source=source)
    files = (*_SOURCE, "!test*.py", "!conftest.py", "!setup.py", "!tests/", "!docs/")
    return Check("mypy", f'{command} "$@"', files, source=source)
