"""Which runner a Python project's tests are written for, and how the project calls it."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from hive.recipes import ci
from hive.recipes.ecosystems.python.project import PythonProject, ini
from hive.recipes.folders import strings
from hive.recipes.recipe import is_shown_only

PYTEST = "python -m pytest -p hive_pytest -q --tb=short --maxfail=0 --continue-on-collection-errors"
PYTEST += ' --rootdir=. --confcutdir="$TREE"'
TEST_FILES = ("test_*.py", "*_test.py")
# Those options of the project's own command line that decide which tests there are.
_SWITCHES = ("--doctest-modules", "--runslow", "--nomigrations")
_OPTIONS = ("--doctest-glob", "--ignore", "--ignore-glob", "--deselect", "--ds", "--import-mode")
_WITH_VALUE = (
    *_OPTIONS,
    "--cov",
    "--cov-config",
    "-k",
    "-m",
    "-p",
    "-c",
    "-o",
    "-n",
    "--rootdir",
    "--basetemp",
)
_UNITTEST = {
    "canary": "import unittest as {name}\n\n\nclass Test{name}({name}.TestCase):\n"
    "    def test_{name}(self):\n        self.assertEqual(1, 2)\n",
    "test_files": ("test*.py",),
}


def runners(project: PythonProject) -> Iterator[dict[str, Any]]:
    """The fields of a part that run its tests, the likeliest first."""
    folder = project.folder
    files = [path for path in folder.glob("test*.py", "*_test.py") if not is_shown_only(path)]
    files = [path for path in files if not path.startswith(tuple(f"{each}/" for each in project.inner))]
    is_pytest = (
        project.mentions("pytest")
        or project.call("pytest", "py.test")
        or folder.glob("conftest.py", "/pytest.*")
    )
    if (django := _django(project)) and not project.mentions("pytest[-_]django"):
        yield django
    elif files and not is_pytest and _are_test_cases(project, files):
        yield _unittest(project, files)
    yield _pytest(project, files)


def _pytest(project: PythonProject, files: list[str]) -> dict[str, Any]:
    folder, (settings, source) = project.folder, _pytest_settings(project)
    arguments, called_in = project.call("pytest", "py.test") or ([], "")
    options = [word for word in arguments if word in _SWITCHES]
    for name in _OPTIONS:
        options += [f"{name}={value}" for value in ci.option_values(arguments, name) if "$" not in value]
    options += [f"--ignore={each}" for each in project.inner]
    configured = [path.rstrip("/") for path in _words(settings.get("testpaths"))]
    named = [word.rstrip("/") for before, word in pairwise(["", *arguments]) if before not in _WITH_VALUE]
    places = [
        place for place in named if re.fullmatch(r"\w[\w./-]*", place) and folder.glob(f"/{place}/**/*.py")
    ]
    if not (configured or places):
        shown = {
            path.partition("/")[0] for path in folder.glob(*TEST_FILES, "conftest.py") if is_shown_only(path)
        }
        options += [f"--ignore={name}" for name in sorted(shown - {path.partition("/")[0] for path in files})]
    # A CI job may run just one of the folders that hold tests.
    elif not any(f"{path}/".startswith(f"{place}/") for path in files for place in places) or (
        places and not configured and not all(path.startswith(tuple(places)) for path in files)
    ):
        places = []
    command, whole = f"{PYTEST} {shlex.join(options)}".strip(), shlex.join(places)
    patterns = tuple(_words(settings.get("python_files"))) or TEST_FILES
    test_files = [each if "/" not in each else f"**/{each}" for each in patterns]
    return {
        "test": f"{command} {whole}".strip(),
        "test_some": f'{command} "$@"',
        "list_tests": f"{command} --collect-only {whole}".strip(),
        "test_files": (*test_files, "!conftest.py", "!__init__.py"),
        "test_folders": tuple(
            place for place in places or configured if not re.search(r"[*?]|^\.$|\.\w+$", place)
        ),
        "source": called_in if options or places else source,
    }


def _pytest_settings(project: PythonProject) -> tuple[dict[str, Any], str]:
    folder = project.folder
    places = {
        "pytest.toml": folder.toml("pytest.toml").get("pytest"),
        "pytest.ini": ini(folder.text("pytest.ini")).get("pytest"),
        "pyproject.toml": project.tool("pytest", "ini_options") or project.tool("pytest"),
        "tox.ini": ini(folder.text("tox.ini")).get("pytest"),
        "setup.cfg": project.setup_cfg.get("tool:pytest"),
    }
    return next(
        ((dict(found), name) for name, found in places.items() if isinstance(found, dict) and found), ({}, "")
    )


def _are_test_cases(project: PythonProject, files: list[str]) -> bool:
    texts = [text for _, text in project.folder.texts(files[:50])]
    return any("TestCase" in text for text in texts) and not any(
        re.search(r"(?m)^(async )?def test|pytest", text) for text in texts
    )


def _unittest(project: PythonProject, files: list[str]) -> dict[str, Any]:
    arguments, source = project.call("unittest") or ([], "")
    top = Counter(path.partition("/")[0] if "/" in path else "." for path in files).most_common(1)[0][0]
    # Discovery enters only packages, unless it starts in the folder.
    usual = "." if f"{top}/__init__.py" in project.folder else top
    start = next(iter(ci.option_values(arguments, "-s")), usual)
    command = f"python -m hive_unittest discover -s {shlex.quote(start)}"
    advice = "Tests are unittest.TestCase classes, run without pytest."
    fields = {"test_folders": (top,) * (top != "."), "advice": advice, "source": source}
    return _UNITTEST | _selecting(command) | fields


def _django(project: PythonProject) -> dict[str, Any] | None:
    folder = project.folder
    manage = min(folder.glob("/manage.py", "/*/manage.py"), key=len, default="")
    called = (call for job in project.jobs for name in ("django", "django-admin") for call in job.calls(name))
    arguments = next((call for call in called if call[:1] == ["test"]), [])
    settings = ci.option_values(arguments, "--settings")
    settings += re.findall(r"DJANGO_SETTINGS_MODULE *[=:] *([\w.]+)", str(project.tox))
    if settings:
        command, source = f"python -m django test --settings={shlex.quote(settings[0])}", project.tox_file
    elif manage and not is_shown_only(manage) and "django" in folder.text(manage):
        command = f"python {shlex.quote(manage)} test {shlex.quote(posixpath.dirname(manage) or '.')}"
        source = manage
    else:
        return None
    advice = "Tests are django.test.TestCase classes, run by Django's own runner."
    command += " --noinput --testrunner=hive_django.Runner"
    return _UNITTEST | _selecting(command) | {"advice": advice, "source": source}


def _selecting(command: str) -> dict[str, str]:
    return {
        "test": command,
        "test_some": f'HIVE_ONLY="$TEST_LIST" {command}',
        "list_tests": f"HIVE_LIST=1 {command}",
    }


def _words(value: object) -> list[str]:
    return " ".join(strings(value)).split()
