"""What stands under "Run it" has been run, without the test tools, and a crash is not hidden."""

import os
import sys

import pytest

from hive.gates.dynamic.launch import try_launch
from hive.gates.dynamic.usage import Usage, try_usages
from hive.gates.static.imports import undeclared_imports
from hive.recipes.environments import Environments
from hive.recipes.recipe import Part
from hive.recipes.stacks import Stack
from hive.settings.schema import Settings
from hive.storage.files import empty_folder
from hive.storage.records import Launch
from hive.workspace.sandbox import UNCONFINED
from tests.support.server import ModelServer
from tests.support.team import ADD, EXAMPLES, IDEA, Team, asked, build, files, plan, task

CRASH = "print(1 / 0)"
MAIN = ADD + '\n\ndef main():\n    {}\n\n\nif __name__ == "__main__":\n    main()\n'
LATE_IMPORT = '__import__("packaging")'


@pytest.fixture
def start(tmp_path, tree_of, installs):
    """Gives the `start` of a copy whose app.py is this text."""
    stack = Stack(name="sh", test="", test_files=(), test_pattern="", test_example="")
    environments = Environments(stack.recipe, UNCONFINED, Settings(), tmp_path / "trees")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to(os.path.realpath(sys.executable))

    with environments.set_up(tree_of({})) as checkout:

        def starting(source):
            def clean(*_):
                empty_folder(checkout.scratch)
                (checkout.folder / "app.py").write_text(source)
                return checkout.with_programs([tmp_path / "bin"], ())

            return clean

        yield starting


@pytest.mark.parametrize(
    "line",
    [
        "python app.py | head -3",
        "python app.py || true",
        "python app.py; echo 'a | b'",
        "python app.py 2>/dev/null | head",
        "cd . && echo 1 | python app.py 2>&1 | tail -n 0 # quiet",
        "for n in 1 2; do python app.py; true; done",
        "(python app.py | head)",
    ],
)
def test_a_crash_is_seen_behind_whatever_hides_its_status(start, line):
    assert "ZeroDivisionError" in try_launch(Launch(line), start(CRASH)).failure.detail


def test_a_missing_program_is_seen_behind_a_pipe(start):
    assert "status 127" in try_launch(Launch("no-such-program | head"), start("")).failure.detail


@pytest.mark.parametrize(
    ("source", "line", "notes"),
    [
        ("while True: print('y' * 999)", "python app.py | head -1", 0),
        ("raise SystemExit('no such item')", "python app.py || echo refused", 1),
        ("import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()", "python app.py | head", 0),
    ],
)
def test_a_closed_pipe_or_a_reported_error_is_no_crash(start, source, line, notes):
    seen = try_launch(Launch(line), start(source))
    assert (seen.failure, len(seen.unguarded)) == (None, notes)


@pytest.mark.parametrize(
    ("source", "line", "shown", "note"),
    [
        (
            "import argparse\np = argparse.ArgumentParser()\np.add_argument('n')\np.parse_args()",
            "python app.py",
            ["python app.py --help"],
            "needs arguments",
        ),
        ("import sys\nprint(sys.argv[1])", "python app.py", [], "could not be tried"),
        ("import os\nos.environ['SHOP_KEY']", "python app.py", [], "could not be tried"),
        ("open('notes.txt')", "python app.py notes.txt", [], "could not be tried"),
        ("import json, sys\njson.load(sys.stdin)", "python app.py", ["python app.py"], "waits for input"),
        ("import time\ntime.sleep(60)", "python app.py", ["python app.py"], "keeps running"),
    ],
)
def test_a_right_program_that_cannot_be_run_bare_is_not_refused(
    start, monkeypatch, source, line, shown, note
):
    monkeypatch.setattr("hive.gates.dynamic.usage._PATIENCE_SECONDS", 1.5)
    lines, seen = try_usages([Usage("command", (line,))], start(source))
    assert (lines, seen.failure) == (shown, None)
    assert note in seen.unguarded[0]


@pytest.mark.parametrize(
    ("source", "usage"),
    [
        (CRASH, Usage("command", ("python app.py",))),
        (CRASH, Usage("command", ("python app.py | head",))),
        ("import sys\nsys.stdin.read()\nprnt()", Usage("command", ("python app.py",))),
        ("open('own-data.json')", Usage("command", ("python app.py",))),
        (CRASH, Usage("session", ("python app.py || true",))),
        (CRASH, Usage("prompt", ("import app",))),
    ],
)
def test_a_crash_fails_whichever_line_shows_it(start, source, usage):
    assert "Traceback" in try_usages([usage], start(source))[1].failure.detail


def test_a_session_that_calls_a_test_tool_is_neither_shown_nor_refused(start):
    lines, seen = try_usages([Usage("session", ("python -S -m pytest",))], start(""))
    assert (lines, seen.failure) == ([], None)
    assert "No module named pytest" in seen.unguarded[0]


def test_an_example_may_show_an_exception(start):
    usage = Usage("prompt", ("import app", "app.half(1)"), "ValueError: odd")
    lines, seen = try_usages([usage], start("def half(n): raise ValueError('odd')"))
    assert (lines, seen.failure) == (["python", ">>> import app", ">>> app.half(1)", "ValueError: odd"], None)


@pytest.fixture
def installed(tmp_path):
    packages = tmp_path / "env/lib/python3.11/site-packages"
    needs = {
        "pytest": ["packaging", "pluggy"],
        "web": ["markup", 'pluggy; extra == "plugins"'],
        "faker": ["dates"],
    }
    for name in ("pytest", "packaging", "pluggy", "web", "markup", "faker", "dates"):
        (packages / name).mkdir(parents=True)
        (info := packages / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text("".join(f"Requires-Dist: {each}\n" for each in needs.get(name, ())))
        (info / "RECORD").write_text(f"{name}/__init__.py,,\n")
    return tmp_path / "env"


@pytest.mark.parametrize(
    ("declared", "path", "name", "is_refused"),
    [
        ("web", "app.py", "packaging", True),
        ("web", "app.py", "pytest", True),
        ("web", "app/tools/fill.py", "faker", True),
        ("web", "app.py", "dates", True),
        ("web", "app.py", "pluggy", True),
        ("web[plugins]", "app.py", "pluggy", False),
        ("web", "app.py", "markup", False),
        ("packaging>=20", "app.py", "packaging", False),
        ("web", "tests/helpers.py", "faker", False),
        ("web", "conftest.py", "pytest", False),
    ],
)
def test_an_import_needs_more_than_a_test_tool_to_bring_it(
    installed, tree_of, declared, path, name, is_refused
):
    manifest = f'[project]\ndependencies = ["{declared}"]\n[dependency-groups]\ndev = ["faker"]\n'
    source = f"def run():\n    try:\n        import {name}\n    except ValueError:\n        return\n"
    tree = tree_of({"pyproject.toml": manifest, path: source})
    assert bool(list(undeclared_imports(tree, tree_of({}), [path], installed, (), Part()))) == is_refused


def test_a_project_that_already_counts_on_the_runner_may_go_on(installed, tree_of):
    origin = tree_of({"plugin.py": "import pytest\n"})
    tree = origin.with_files({"marks.py": "import pytest\n"})
    assert not list(undeclared_imports(tree, origin, ["marks.py"], installed, (), Part()))


@pytest.mark.parametrize(
    ("idea", "body", "error"),
    [
        (IDEA, LATE_IMPORT, "No module named 'packaging'"),
        (EXAMPLES, CRASH, "ZeroDivisionError"),
    ],
)
@pytest.mark.heavy
def test_a_main_that_crashes_is_repaired_though_the_brief_has_no_kind(
    quick, ready_environment, idea, body, error
):
    before = sorted(ready_environment.glob("lib/*/site-packages/*"))
    team = Team(
        planner=[plan(), plan(task("T2", tests="", requirements=[]))],
        coder=[files({"calc.py": MAIN.format(each)}) for each in (body, "print(add(1, 2))")],
    )
    with ModelServer(team) as server:
        ran = build(server, idea)

    assert ran.status == 0, ran.output
    assert error in asked(server, "planner")[1].text
    assert ran.json["run"][-1] == ("calc" if idea == IDEA else "3")
    assert sorted(ready_environment.glob("lib/*/site-packages/*")) == before


@pytest.mark.heavy
def test_a_real_install_is_run_without_its_test_tools(installs):
    team = Team(
        planner=plan(task(packages=["six"]), run={"command": "calc | head"}),
        coder=[
            files({"calc.py": MAIN.format(body)})
            for body in ("import packaging", LATE_IMPORT, "import six; print(six.PY3)")
        ],
    )
    with ModelServer(team) as server:
        ran = build(server)

    assert (ran.status, ran.json["run"]) == (0, ["calc | head"]), ran.output
    assert "only the test tools bring" in asked(server, "coder")[1].text
    assert "No module named 'packaging'" in asked(server, "coder")[2].text
