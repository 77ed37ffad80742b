"""Python projects, one of each kind: what is detected, and that their own managers and runners then work."""

import os
import shutil
import subprocess
import sys
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from uv import find_uv_bin

from hive import recipes as hive_recipes
from hive.errors import Stopped
from hive.recipes.checks import PlacedCheck
from hive.recipes.detection import detect
from hive.recipes.ecosystems import ecosystem
from hive.recipes.folders import Folder
from hive.recipes.interpreters import installed_python
from hive.recipes.recipe import Service
from hive.recipes.registries import registry_access
from hive.recipes.services import readable_for
from tests.support.environment import wheel
from tests.support.repositories import SUB, TEST_SUB, repository, subtraction
from tests.support.server import ModelServer
from tests.support.team import ADD, TEST_ADD, WRONG_ADD, Team, asked, build, files, git, hive, plan, task


def real(test):
    return pytest.mark.slow(pytest.mark.toolchain(pytest.mark.usefixtures("installs")(test)))


PROJECT = '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = []\n'
HATCH = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
POETRY = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.11"\n'
USES_SIX = {"calc.py": ADD, "tests/test_calc.py": f"import six\n{TEST_ADD}"}
CASE = (
    "import unittest\nfrom calc import add\n\n\nclass Calc(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
)

# In each, the old tests load only if `six` is installed as the project says.
KINDS = {
    "uv": {
        "pyproject.toml": PROJECT
        + (
            '[dependency-groups]\nbase = ["six"]\ntest = ["pytest", {include-group = "base"}]\n'
            '[tool.uv.sources]\nx = {path = "."}\n'
        )
    },
    "poetry": {
        "pyproject.toml": POETRY
        + '[tool.poetry.group.test]\noptional = true\n[tool.poetry.group.test.dependencies]\npytest = "*"\nsix = "*"\n'
    },
    "pdm": {
        "pyproject.toml": PROJECT
        + '[tool.pdm]\ndistribution = false\n[tool.pdm.dev-dependencies]\ntest = ["pytest", "six"]\n'
    },
    "pipenv": {"Pipfile": '[packages]\n\n[dev-packages]\npytest = "*"\nsix = "*"\n'},
    "extras": {
        "pyproject.toml": HATCH
        + PROJECT
        + '[project.optional-dependencies]\nold = ["six"]\ntest = ["pytest", "calc[old]"]\n'
    },
    "includes": {
        "requirements-dev.txt": "\ufeff-r deps/more.txt\r\npytest\r\n",
        "deps/more.txt": "six  # old\n",
    },
    "setup.py": {
        "setup.py": (
            "from setuptools import setup\n"
            "setup(name='calc', py_modules=['calc'], extras_require={'tests': ['six']})\n"
        )
    },
    "setup.cfg": {
        "setup.py": "import setuptools\nsetuptools.setup()\n",
        "setup.cfg": "[metadata]\nname = calc\n[options]\npy_modules = calc\ninstall_requires =\n    six\n",
    },
    "tox": {
        "pyproject.toml": HATCH + PROJECT,
        "tox.ini": "[testenv]\ndeps =\n    pytest\n    six\ncommands = pytest {posargs}\n",
    },
    "conda": {
        "environment.yml": "dependencies:\n  - python>=3.11\n  - pytest\n  - pip\n  - pip:\n    - six\n"
    },
}


@pytest.fixture
def first(tree_of):
    return lambda contents, focus="": [each[0] for each in detect(tree_of(contents), focus).candidates]


def survey(folder, *arguments):
    ran = hive("recipe", folder, "--json", "--no-model", *arguments)
    assert ran.status == 0, ran.stderr
    return ran.json


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("uv", "--group test"),
        ("poetry", "poetry install -n --compile --with test"),
        ("pdm", "pdm install -G test"),
        ("pipenv", "pipenv install --dev"),
        ("extras", "-e '.[test]'"),
        ("includes", "-r requirements-dev.txt"),
        ("setup.py", "-e '.[tests]'"),
        ("tox", "tox devenv"),
        ("conda", "pytest six"),
    ],
)
def test_the_projects_own_manager_installs(first, kind, command):
    (part,) = first(USES_SIX | KINDS[kind])
    assert command in "\n".join(part.setup)


@pytest.mark.parametrize(
    ("contents", "wanted"),
    [
        ({"pyproject.toml": PROJECT, ".python-version": "\ufeff3.12.4\r\n"}, "python:==3.12.*"),
        ({"pyproject.toml": PROJECT.replace("3.11", "3.13, <4")}, "python:>=3.13,<4"),
        ({"pyproject.toml": POETRY.replace("^3.11", "~3.10")}, "python:==3.10.*"),
        ({"Pipfile": '[requires]\npython_version = "3.9"\n'}, "python:==3.9.*"),
    ],
)
def test_the_interpreter_is_the_one_that_the_project_asks_for(first, contents, wanted):
    assert first(USES_SIX | contents)[0].tools[0] == wanted


def test_what_ci_does_before_and_with_pytest_is_followed(first):
    steps = (
        "      - run: sh scripts/generate.sh\n      - run: sh scripts/upload.sh\n"
        "      - run: MODE=ci pytest --doctest-modules --cov calc -x\n"
    )
    workflow = {".github/workflows/ci.yml": f"jobs:\n  test:\n    steps:\n{steps}"}
    (part,) = first(
        USES_SIX | workflow | {"setup.py": "", "scripts/generate.sh": "", "scripts/upload.sh": ""}
    )
    assert (part.setup[-1], part.environment["MODE"]) == ("sh scripts/generate.sh", "ci")
    assert part.test.endswith('"$TREE" --doctest-modules')


def test_only_a_project_that_is_the_runner_may_change_the_runners_modules(first):
    (usual,), (runner,) = first(USES_SIX), first(USES_SIX | {"src/_pytest/main.py": ""})
    assert [part.configures_runner("src/_pytest/main.py") for part in (usual, runner)] == [True, False]
    assert runner.configures_runner("tests/conftest.py")


def test_parts_are_found_in_their_folders_and_examples_are_none(first):
    one = {"pyproject.toml": PROJECT, **USES_SIX}
    contents = {
        f"{folder}/{path}": text
        for folder in ("api", "jobs/mail", "examples/demo")
        for path, text in one.items()
    }
    assert [part.folder for part in first(contents)] == ["api", "jobs/mail"]
    assert [part.folder for part in first(contents, "jobs")] == ["jobs/mail"]
    assert [part.folder for part in first(contents, "api/tests")] == ["api"]
    assert [part.folder for part in first(contents, "examples/demo")] == ["examples/demo"]
    workspace = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["api", "jobs/*"]\n'}
    members = first(contents | workspace | {"uv.lock": ""})
    assert [(part.folder, part.lock_files) for part in members] == [
        ("api", ("../uv.lock",)),
        ("jobs/mail", ("../../uv.lock",)),
    ]
    assert all(part.is_manifest("uv.lock") and "--frozen" in part.setup[0] for part in members)
    root, *_ = first(contents | one)
    assert ("--ignore=api" in root.test, root.is_test("api/tests/test_calc.py")) == (True, False)


@pytest.mark.parametrize(
    ("settings", "files", "command"),
    [
        ('[tool.pyright]\ninclude = ["src"]\n', {}, "pyright"),
        ("", {"pyrightconfig.json": '{"include": ["src"]}'}, "pyright"),
        ('[tool.pyright]\ntypeCheckingMode = "strict"\n', {}, 'pyright "$@"'),
    ],
)
def test_pyright_checks_only_the_files_that_the_project_gives_it(tree_of, settings, files, command):
    manifest = '[project]\nname = "calc"\nversion = "1"\n[dependency-groups]\ndev = ["pytest", "pyright"]\n'
    found = detect(tree_of({"calc.py": "", "pyproject.toml": manifest + settings} | files))
    assert [check.command for check in found.candidates[0][0].checks] == [command]


def test_pre_commits_hooks_become_checks_at_their_pinned_versions(tree_of):
    hooks = """
exclude: ^vendor/
repos:
  - {repo: https://example.invalid/ruff, rev: v0.6.1, hooks: [{id: ruff, args: [--fix]}, {id: ruff-format, files: ^src/}]}
  - {repo: https://example.invalid/other, rev: v1, hooks: [{id: rare}, {id: slow, stages: [manual]}]}
  - {repo: local, hooks: [{id: types, entry: uv run mypy ., language: system, pass_filenames: false, types: [python]}]}
"""
    found = detect(
        tree_of(USES_SIX | {"pyproject.toml": "[tool.ruff]\nx = 1\n", ".pre-commit-config.yaml": hooks})
    )
    recipe = found.recipe(found.candidates[0][:1])
    assert [(check.command, check.tools) for check in recipe.checks] == [
        ('ruff check --force-exclude "$@"', ("pypi:ruff==0.6.1",)),
        ("mypy .", ()),
    ]
    paths = ["src/a.py", "vendor/a.py", "b.py", "src/a.txt"]
    tree = tree_of(dict.fromkeys(paths, ""))
    assert PlacedCheck(recipe.formatters[0], None).files(paths, tree) == ["src/a.py"]
    assert (recipe.parts[0].checks, recipe.unguarded) == ((), ("These pre-commit hooks are not run: rare.",))


@pytest.mark.parametrize(
    "text",
    [
        "[",
        "project = 1\ntool = 2\n",
        "[project]\noptional-dependencies = 3\n[dependency-groups]\ndev = [{include-group = 'dev'}]\n",
    ],
)
def test_a_manifest_that_makes_no_sense_is_no_crash(first, text):
    odd = dict.fromkeys(
        (
            "pyproject.toml",
            "tox.ini",
            "setup.cfg",
            "environment.yml",
            ".pre-commit-config.yaml",
            ".github/workflows/a.yml",
        ),
        text,
    )
    assert "pytest" in first(USES_SIX | odd)[0].test


@pytest.mark.parametrize(
    ("kind", "dev", "path", "text"),
    [
        ("extras", False, "pyproject.toml", 'dependencies = ["idna>=3"]'),
        ("extras", True, "pyproject.toml", '"calc[old]", "idna>=3"]'),
        ("includes", True, "requirements-dev.txt", "pytest\r\nidna>=3\r\n"),
        ("includes", False, "requirements.txt", "idna>=3\n"),
        ("setup.cfg", False, "setup.cfg", "install_requires =\n    idna>=3\n    six\n"),
        ("conda", False, "environment.yml", "dependencies:\n  - idna>=3\n  - python"),
    ],
)
def test_a_package_goes_where_the_project_keeps_its_kind(tree_of, kind, dev, path, text):
    edited = ecosystem("python").with_packages(Folder(tree_of(KINDS[kind])), ["idna>=3"], dev=dev)
    assert list(edited) == [path]
    assert text in edited[path]


@real
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_proved_and_passes(tmp_path, kind):
    (part,) = survey(repository(tmp_path / "project", USES_SIX | KINDS[kind]))["parts"]
    assert (part["passed"], part["failed"], part["shows_red"]) == (1, [], True)


@real
@pytest.mark.parametrize(
    ("kind", "lock", "make", "check"),
    [
        ("uv", "uv.lock", "lock", "sync --locked"),
        ("poetry", "poetry.lock", "tool run poetry lock", "tool run poetry check --lock"),
        ("pdm", "pdm.lock", "tool run pdm[locked] lock -d", "tool run pdm[locked] lock --check"),
        ("pipenv", "Pipfile.lock", "tool run pipenv lock", "tool run pipenv verify"),
    ],
)
def test_new_packages_reach_the_manifest_the_lock_file_and_the_reviewer(tmp_path, kind, lock, make, check):
    def own_tool(command):
        env = {"HOME": str(tmp_path), "PATH": f"{sys.base_prefix}/bin:/usr/bin", **registry_access().env}
        subprocess.run(
            [find_uv_bin(), *command.split()], cwd=project, env=env, check=True, capture_output=True
        )

    project = repository(tmp_path / "project", USES_SIX | KINDS[kind])
    own_tool(make)
    git(project, "add", lock)
    git(project, "commit", "-qm", "Lock")
    team = subtraction(
        planner=plan(task(packages=["idna", "pytest-timeout"])),
        tester=files({"tests/test_calc.py": f"import pytest_timeout\n{TEST_SUB}"}),
        coder=files({"calc.py": f"import idna\n\n\n{ADD}{SUB}"}),
    )
    with ModelServer(team) as server:
        ran = build(server, "Add sub(a, b).", "--in", project)

    assert ran.status == 0, ran.output
    manifest = next(iter(KINDS[kind]))
    changed = git(project, "diff", "--name-only", "main", ran.json["branch"]).split()
    assert sorted(changed) == sorted([manifest, lock, "calc.py", "tests/test_calc_2.py"])
    git(project, "merge", "-q", ran.json["branch"])
    own_tool(check)
    document = tomllib.loads((project / manifest).read_text())
    runtime = str(
        document.get("packages")
        or document.get("project", {}).get("dependencies")
        or document["tool"]["poetry"]["dependencies"]
    )
    assert ("idna" in runtime, "pytest-timeout" in runtime) == (True, False)
    assert "pytest-timeout" in asked(server, "reviewer")[0].text.partition("# The change")[2]


@real
def test_a_version_from_tags_and_a_compiled_extension_follow_the_change(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    source = (
        '#include <Python.h>\nstatic struct PyModuleDef d = {PyModuleDef_HEAD_INIT, "fast"};\n'
        "PyMODINIT_FUNC PyInit_fast(void) {\n    PyObject *m = PyModule_Create(&d);\n"
        '    PyModule_AddIntConstant(m, "ONE", 1);\n    return m;\n}\n'
    )
    contents = {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n[project]\nname = "calc"\n'
        'dynamic = ["version"]\n'
        '[tool.setuptools_scm]\nversion_file = "src/calc/_version.py"\n',
        "setup.py": "from setuptools import *\nsetup(ext_modules=[Extension('calc.fast', ['src/calc/fast.c'])])\n",
        "src/calc/__init__.py": "from calc._version import version\n",
        "src/calc/fast.c": source,
        "tests/test_old.py": (
            "import calc.fast\n\n\ndef test_old():\n"
            "    assert (calc.version[:4], calc.fast.ONE) == ('2.5.', 1)\n"
        ),
    }
    project = repository(tmp_path / "project", contents)
    git(project, "tag", "v2.5.0")
    team = subtraction(
        planner=plan(task(files=["src/calc/fast.c"])),
        tester=files(
            {"tests/test_calc.py": "from calc import fast\n\n\ndef test_two():\n    assert fast.TWO == 2\n"}
        ),
        coder=files(
            {
                "src/calc/fast.c": source.replace(
                    "    return", '    PyModule_AddIntConstant(m, "TWO", 2);\n    return'
                )
            }
        ),
    )
    with ModelServer(team) as server:
        ran = build(server, "Add TWO.", "--in", project)
    assert (ran.status, ran.json["tests_passed"], ran.json["project_checks"]) == (0, 2, ["install"]), (
        ran.output
    )


@real
def test_a_requirements_file_names_its_own_index(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    (tmp_path / "index/simple").mkdir(parents=True)
    wheel(tmp_path / "index/simple/inhouse", "inhouse", "7.0")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    ) as index:
        Thread(target=index.serve_forever, daemon=True).start()
        test = "from importlib.metadata import version\n\n\ndef test_it():\n    assert version('inhouse') == '7.0'\n"
        listing = f"--index-url http://127.0.0.1:{index.server_port}/simple\ninhouse\n"
        found = survey(repository(tmp_path / "project", {"requirements.txt": listing, "test_it.py": test}))
        index.shutdown()
    assert found["parts"][0]["passed"] == 1


@real
def test_a_new_projects_test_tool_is_for_development_and_its_readme_installs_it():
    with ModelServer(Team(planner=plan(task(packages=["pytest-timeout"])))) as server:
        ran = build(server)
    manifest = tomllib.loads((ran.project / "pyproject.toml").read_text())
    assert (manifest["project"]["dependencies"], manifest["dependency-groups"]) == (
        [],
        {"dev": ["pytest-timeout"]},
    )
    assert "pip install pytest pytest-timeout\n" in (ran.project / "README.md").read_text()
    assert '+dev = ["pytest-timeout"]' in asked(server, "reviewer")[0].text


@real
def test_a_newer_python_is_used(tmp_path):
    newer = f"3.{sys.version_info.minor + 1}"
    if not installed_python(f">={newer}"):
        pytest.skip("needs a newer Python")
    test = f"import sys\n\n\ndef test_new():\n    assert sys.version_info.minor > {sys.version_info.minor}\n"
    project = repository(
        tmp_path / "project", {"pyproject.toml": PROJECT.replace("3.11", newer), "tests/test_new.py": test}
    )
    assert survey(project)["parts"][0]["passed"] == 1


@real
def test_the_projects_linters_gate_and_a_development_package_is_no_runtime_one(tmp_path):
    manifest = (
        HATCH
        + PROJECT
        + '[dependency-groups]\ndev = ["pytest", "ruff", "mypy", "six"]\n[tool.ruff.format]\nquote-style = "double"\n'
    )
    project = repository(tmp_path / "project", USES_SIX | {"pyproject.toml": manifest})
    coder = [
        files({"calc.py": f"import os\n\n\n{ADD}{SUB}"}),
        files({"calc.py": f'NEW = __import__("six").MAXSIZE\n\n\n{ADD}{SUB}'}),
        files({"calc.py": f"NAME = 'calc'\n{ADD}{SUB}"}),
    ]
    with ModelServer(
        subtraction(coder=coder, planner=[plan(), plan(task("T2", tests="", requirements=[]))])
    ) as server:
        ran = build(
            server,
            "Add sub(a, b).",
            "--in",
            project,
            "--check",
            "mypy calc.py --ignore-missing-imports --disable-error-code import-untyped",
        )

    assert ran.status == 0, ran.output
    assert "F401" in ran.reviews[0]["feedback"]
    assert "No module named 'six' once the project is installed" in asked(server, "planner")[1].text
    assert git(project, "show", f"{ran.json['branch']}:calc.py").startswith('NAME = "calc"\n\n\ndef add')


@real
@pytest.mark.parametrize("runner", ["unittest", "django"])
def test_a_change_in_a_sub_folder_under_another_runner(tmp_path, runner):
    contents = {"calc.py": ADD, "tests/__init__.py": "", "tests/test_calc.py": CASE, "requirements.txt": ""}
    if runner == "django":
        manage = (
            "import os, sys\nfrom django.core.management import execute_from_command_line as run\n"
            "os.environ['DJANGO_SETTINGS_MODULE'] = 'conf'\nrun(sys.argv)\n"
        )
        settings = "SECRET_KEY = 'x'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n"
        contents |= {"manage.py": manage, "conf.py": settings, "requirements.txt": "django\n"}
        contents["tests/test_calc.py"] = CASE.replace("import unittest", "import django.test as unittest")
    elsewhere = {"other/pyproject.toml": "[", "other/test_other.py": "import gone\n"}
    project = repository(
        tmp_path / "project", {f"backend/{path}": text for path, text in contents.items()} | elsewhere
    )
    team = subtraction(
        planner=plan(task(files=["backend/calc.py"], tests="backend/tests/test_sub.py")),
        tester=files({"backend/tests/test_sub.py": CASE.replace("add", "sub").replace("5)", "-1)")}),
        coder=[files({"backend/calc.py": WRONG_ADD + SUB}), files({"backend/calc.py": ADD + SUB})],
    )
    with ModelServer(team) as server:
        ran = build(
            server, "Add sub.\n>>> sub(9, 1)\n8", "--in", project / "backend", "--check", "test -f calc.py"
        )

    assert (ran.status, ran.json["tests_passed"], ran.project) == (0, 3, project), ran.output
    assert "passed before now fails: backend/tests.test_calc.Calc::test_add" in ran.reviews[0]["reason"]
    assert "TestCase classes" in asked(server, "tester")[0].text


@real
def test_the_services_of_the_projects_ci_start_empty_for_each_run(tmp_path):
    try:
        readable_for([Service("postgres"), Service("redis")])
    except Stopped:
        pytest.skip("needs PostgreSQL and Redis")
    workflow = """
jobs:
  test:
    services:
      db: {image: "postgres:15", env: {POSTGRES_PASSWORD: shop}, ports: ["5432:5432"]}
      cache: {image: redis, ports: ["6379:6379"]}
    env: {SHOP_DB: "postgresql://postgres:shop@localhost/postgres"}
    steps: [{run: pytest}]
"""
    test = (
        "import os, psycopg, redis\nimport calc\n\n\ndef test_stores():\n"
        "    with psycopg.connect(os.environ['SHOP_DB']) as db:\n        db.execute('create table once (n int)')\n"
        "    assert redis.Redis().incr('runs') == 1\n"
    )
    contents = {
        "calc.py": ADD,
        "tests/test_calc.py": test,
        "requirements.txt": "psycopg[binary]\nredis\n",
        ".github/workflows/ci.yml": workflow,
    }
    with ModelServer(subtraction()) as server:
        ran = build(server, "Add sub(a, b).", "--in", repository(tmp_path / "project", contents))
    assert (ran.status, ran.json["tests_passed"], ran.json["unguarded"]) == (0, 2, []), ran.output


def test_colours_that_a_project_forces_stay_out_of_failures(tmp_path):
    (tmp_path / "test_a.py").write_text("def test_a():\n    assert '3/10' == '-3/10'\n")
    helpers = Path(hive_recipes.__file__).with_name("helpers") / "python"
    subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "hive_pytest", "--color=yes"],
        cwd=tmp_path,
        env={"PYTHONPATH": str(helpers), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "REPORT": "report.xml"},
        capture_output=True,
    )
    assert " - -3/10\n" in (tmp_path / "report.xml").read_text()
