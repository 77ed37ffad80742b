"""Builds in a repository that has a recipe: what runs, what blocks, and what the user is told."""

import re

import pytest

from hive.recipes.checks import new_findings
from hive.workspace.sandbox import Sandbox
from hive.workspace.sandbox.landlock import Landlock
from tests.support.repositories import SUB, TEST_SUB, repository, subtraction
from tests.support.server import ModelServer, Say
from tests.support.team import (
    ADD,
    TEST_ADD,
    WRONG_ADD,
    asked,
    build,
    configure,
    files,
    flags,
    git,
    hive,
    plan,
    task,
)

slow = pytest.mark.slow
in_ci = pytest.mark.toolchain
ASK = "Add sub(a, b)."
NO_RETRY = {"max_retries": 0, "max_replans": 0}
LINT = """checks = [{name = "lint", command = '! grep -n print *.py tests/*.py'}]\n"""


def change(project, *arguments, **scripts):
    with ModelServer(subtraction(**{"setup": "I cannot tell."} | scripts)) as server:
        return build(server, ASK, "--in", project, *arguments), server


@pytest.fixture
def runs_of():
    """Counts how often a marker shows in what the sandbox's commands printed."""
    printed, run = [], Sandbox.run

    def recording(*arguments, **options):
        printed.append((done := run(*arguments, **options)).output)
        return done

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sandbox, "run", recording)
        yield lambda marker: sum(marker in output for output in printed)


@pytest.mark.slow
@pytest.mark.toolchain
def test_the_whole_suite_runs_once_and_old_failures_are_told_from_new(project_with, runs_of):
    far = "def test_far(capsys):\n    with capsys.disabled():\n        print('FAR' + 'AWAY')\n"
    project = project_with({"tests/test_far.py": far, "tests/test_red.py": "def test_red():\n    assert 0\n"})
    ran, _ = change(project, coder=[files({"calc.py": WRONG_ADD + SUB}), files({"calc.py": ADD + SUB})])

    assert ran.status == 0, ran.output
    assert "passed before now fails: tests.test_calc::test_add" in ran.reviews[0]["reason"]
    assert (runs_of("FARAWAY"), ran.json["tests_passed"]) == (1, 3)
    assert ran.json["unguarded"] == [
        "Old tests that fail with and without the change: 1, such as tests.test_red::test_red"
    ]
    assert "Not guarded" in ran.stderr
    assert hive("report").status == 0
    assert "tests.test_red::test_red" in (ran.workspace / "report.html").read_text()


@slow
@in_ci
@pytest.mark.parametrize("breakage", ["NAMES = []", "NAMES = None"])
def test_a_far_test_that_breaks_or_vanishes_is_caught_in_the_fresh_copy(project_with, breakage):
    far = (
        "import pytest\nfrom facade import NAMES\n\n\n@pytest.mark.parametrize('name', NAMES or ['x'])\n"
        "def test_far(name):\n    assert NAMES is not None\n"
    )
    project = project_with(
        {
            "calc.py": ADD + "NAMES = ['a', 'b']\n",
            "facade.py": "from calc import *\n",
            "tests/test_far.py": far,
        }
    )
    coder = [
        files({"calc.py": f"{ADD}{text}\n{SUB}"})
        for text in (breakage, f"{breakage}  # still", "NAMES = ['a', 'b']")
    ]
    ran, _ = change(project, coder=coder, planner=[plan(), plan(task("T2", tests="", requirements=[]))])

    assert (ran.status, ran.triggers.count("needs_repair")) == (0, 1), ran.output
    assert "passed before now fails: tests.test_far::test_far[" in ran.reviews[1]["reason"]


@slow
@in_ci
def test_a_far_test_that_the_change_disturbs_is_not_called_flaky(project_with, hermes_home):
    configure(hermes_home, orchestrator=NO_RETRY)
    project = project_with(
        {"tests/test_far.py": "import os\n\n\ndef test_far():\n    assert 'LEAK' not in os.environ\n"}
    )
    ran, _ = change(
        project, coder=files({"calc.py": f"import os\n\nos.environ['LEAK'] = '1'\n\n\n{ADD}{SUB}"})
    )
    assert (ran.status, ran.json["failure"]["summary"]) == (
        1,
        "A test that passed before now fails: tests.test_far::test_far",
    )


@pytest.mark.slow
@pytest.mark.toolchain
def test_tests_that_do_not_load_stop_the_build_until_they_have_their_variable(project_with):
    shop = "import os\n\nREGION = os.environ['SHOP_REGION']\n\n\ndef test_region():\n    assert REGION.endswith('-7')\n"
    leaking = ADD + "\n\ndef sub(a, b):\n    return __import__('os').environ['SHOP_REGION']\n"
    project = project_with({"tests/test_shop.py": shop})
    team = subtraction(
        setup="Only the user knows the region.",
        coder=[files({"calc.py": leaking}), files({"calc.py": ADD + SUB})],
    )
    with ModelServer(team) as server:
        stopped = build(server, ASK, "--in", project)
        assert (stopped.status, {seen.role for seen in server.requests}) == (4, {"setup"})
        assert "KeyError: 'SHOP_REGION'" in stopped.stderr and "--allow-broken-tests" in stopped.stderr
        ran = hive("resume", "--env", "SHOP_REGION=antarctica-7", *flags(server))

    assert (ran.status, ran.json["tests_passed"], ran.json["unguarded"]) == (0, 3, []), ran.output
    assert "'$SHOP_REGION' == 2" in asked(server, "coder")[1].text
    assert not any("antarctica-7" in seen.text for seen in server.requests)
    stored = [path for path in ran.workspace.rglob("*.json") if "antarctica-7" in path.read_text()]
    assert [(path.name, path.stat().st_mode & 0o777) for path in stored] == [("variables.json", 0o600)]


@slow
@in_ci
def test_broken_tests_can_be_allowed_and_are_then_on_the_last_screen(project_with):
    ran, server = change(project_with({"tests/test_gone.py": "import gone\n"}), "--allow-broken-tests")
    assert (ran.status, asked(server, "setup")) == (0, []), ran.output
    assert re.search(r"Not guarded\n.*tests/test_gone.py does not load", ran.stderr.rpartition("DONE")[2])


@slow
@in_ci
def test_a_check_that_was_red_blocks_only_on_new_findings_and_clean_files_are_formatted(project_with):
    recipe = (
        LINT + """formatters = [{name = "tidy", command = 'sed -i "s/ *$//" "$@"', files = ["*.py"]}]\n"""
    )
    project = project_with({"old.py": "print(1)  \n"}, recipe)
    untidy = {"calc.py": ADD + SUB.replace("a - b", "a - b  "), "old.py": "\n\nprint(1)  \n"}
    tester = [
        files({"tests/test_calc.py": TEST_SUB + line})
        for line in ("    print(2)\n", "    assert sub(1, 1) == 0  \n")
    ]
    coder = [files(untidy | {"calc.py": ADD + SUB + "print(3)\n"}), files(untidy)]
    ran, server = change(project, tester=tester, coder=coder)

    assert (ran.status, ran.json["project_checks"]) == (0, ["lint"]), ran.output
    assert re.search(
        r"check lint fails\n\$ .*\ncalc.py:\d+:print\(3\)\n*(\n#|$)", asked(server, "coder")[1].text
    )
    assert "print(2)" in asked(server, "tester")[1].text.rpartition("check lint fails")[2]
    added = git(project, "diff", "main", ran.json["branch"]).splitlines()
    assert not [line for line in added if line.startswith("+") and line.endswith(" ")]
    assert git(project, "diff", "--numstat", "main", ran.json["branch"], "old.py").split() == [
        "2",
        "0",
        "old.py",
    ]


@slow
@in_ci
def test_a_check_that_never_worked_is_admitted_and_one_that_the_change_disables_blocks(project_with):
    checks = (
        'checks = [{name = "gone", command = "no-such-tool"}, {name = "own", command = "$(cat tool.txt)"}]\n'
    )
    project = project_with({"tool.txt": "true"}, checks + 'package = "echo error: no backend; false"\n')
    ran, _ = change(
        project,
        coder=[files({"calc.py": ADD + SUB, "tool.txt": f"{name}\n"}) for name in ("nothing", "true")],
    )
    assert (ran.status, ran.json["project_checks"]) == (0, ["own"]), ran.output
    assert ran.reviews[0]["reason"] == "The project's check own fails"
    assert [note[:28] for note in ran.json["unguarded"]] == [
        "The check gone cannot be run",
        "The check install fails with",
    ]


@pytest.mark.parametrize(
    ("before", "after", "new"),
    [
        ("a.py:3:1: F401 os\nFound 1 error.", "a.py:9:1: F401 os\nFound 1 error.", []),
        (
            "a.py:3:1: F401 os\nFound 1 error.",
            "a.py:3:1: F401 os\na.py:4:1: F401 os\nFound 2 errors.",
            ["a.py:4:1: F401 os"],
        ),
        (
            "a.py\n  1:1 error unused x\n\n1 problem",
            "b.py\n  1:1 error unused x\n\n1 problem",
            ["b.py", "b.py 1:1 error unused x"],
        ),
        ("a.py(1,1): error TS2322", "a.py(1,1): error TS6133", ["a.py(1,1): error TS6133"]),
    ],
)
def test_a_finding_is_the_same_after_its_line_has_moved(before, after, new):
    assert new_findings(after, before, ["src/a.py", "src/b.py"]) == new


@slow
@in_ci
def test_no_role_edits_the_recipe_or_loosens_a_check(project_with, hermes_home):
    project = project_with({"ruff.toml": "", "pyproject.toml": "[tool.mypy]\nstrict = true\n"}, LINT)
    edits = (
        {".hive/recipe.toml": ""},
        {"ruff.toml": "exclude = ['*']\n"},
        {"pyproject.toml": "[tool.mypy]\n"},
        {},
    )
    ran, _ = change(project, coder=[files({"calc.py": ADD + SUB} | each) for each in edits])
    assert ran.status == 0, ran.output
    assert [review["reason"].split()[0].rstrip(":") for review in ran.reviews[:3]] == [
        next(iter(each)) for each in edits[:3]
    ]


@slow
@in_ci
def test_a_submodule_its_tags_and_a_generated_file_are_there_for_the_tests(project_with, tmp_path):
    library = repository(tmp_path / "library", {"minus.py": "def minus(a, b):\n    return a - b\n"})
    version = (
        "from _version import VERSION\n\n\ndef test_version():\n    assert VERSION.startswith('v1.2-')\n"
    )
    project = project_with(
        {"tests/test_version.py": version},
        setup='echo "VERSION = \\"$(git describe --dirty)\\"" > _version.py',
    )
    git(project, "tag", "v1.2")
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    git(project, "commit", "-qm", "Add the library")
    code = f"from lib.minus import minus as sub\n\n\n{ADD}"
    ran, _ = change(
        project, coder=[files({"calc.py": code, "lib/minus.py": "minus = 0\n"}), files({"calc.py": code})]
    )

    assert (ran.status, ran.json["tests_passed"]) == (0, 3), ran.output
    assert "in the submodule lib" in ran.reviews[0]["reason"]
    assert git(project, "diff", "--name-only", "main", ran.json["branch"]).split() == [
        "calc.py",
        "tests/test_calc.py",
    ]

    git(project, "submodule", "deinit", "-q", "-f", "lib")
    git(project, "merge", "-q", ran.json["branch"])
    stopped, _ = change(project)
    assert stopped.status == 4
    assert "submodule lib is not checked out" in stopped.stderr


@slow
@in_ci
def test_one_file_whose_data_is_in_an_absent_submodule_is_left_out_and_reported(project_with, tmp_path):
    others = {f"tests/test_old{n}.py": "def test_old():\n    assert True\n" for n in range(4)}
    suite = "CASES = open('cases/list.txt').read()\n\n\ndef test_cases():\n    assert CASES\n"
    project = project_with(others | {"tests/test_cases.py": suite})
    cases = repository(tmp_path / "cases", {"list.txt": "one\n"})
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", cases, "cases")
    git(project, "commit", "-qm", "Add the cases")
    git(project, "submodule", "deinit", "-q", "-f", "cases")
    ran, _ = change(project)

    assert (ran.status, ran.json["tests_passed"]) == (0, 6), ran.output
    unguarded = " ".join(ran.json["unguarded"])
    assert "tests/test_cases.py" in unguarded and "submodule cases is not checked out" in unguarded


@slow
@in_ci
def test_a_new_test_that_is_slow_uses_a_socket_and_lies_outside_testpaths(project_with, hermes_home):
    configure(hermes_home, sandbox={"test_seconds": 4})
    project = project_with({"pytest.ini": "[pytest]\ntestpaths = tests\n"})
    test = (
        "import multiprocessing, socket, time\nfrom calc import sub\n\n\n"
        "def test_sub_in_a_test_with_a_long_name(tmp_path):\n"
        "    time.sleep(6)\n    socket.socket(socket.AF_UNIX).bind(str(tmp_path / 'server.sock'))\n"
        "    with multiprocessing.Manager() as manager:\n        assert manager.list([sub(3, 1)])[0] == 2\n"
    )
    ran, _ = change(
        project, planner=plan(task(tests="checks/test_sub.py")), tester=files({"checks/test_sub.py": test})
    )
    assert (ran.status, ran.json["tasks"][0]["attempts"]) == (0, 1), ran.output
    assert ran.json["unguarded"] == ["The project's own test command does not run checks/test_sub.py."]


@slow
@in_ci
def test_a_long_suite_is_no_hang_and_shows_progress(project_with, hermes_home):
    configure(hermes_home, sandbox={"test_seconds": 2})
    long = "import time, pytest\n\n\n@pytest.mark.parametrize('n', range(24))\ndef test_long(n):\n    time.sleep(1)\n"
    ran, _ = change(project_with({"tests/test_long.py": long}))
    assert (ran.status, ran.json["tests_passed"]) == (0, 26), ran.output
    assert re.search(r"… tests of python: \.+", ran.stderr)


def test_a_makefile_guards_by_its_exit_status_and_the_last_screen_says_so(tmp_path, installs):
    contents = {
        "Makefile": "test:\n\tfor t in tests/*.sh; do sh $$t || exit 1; done\n",
        "calc.sh": "add() { echo $(($1 + $2)); }\n",
        "tests/add.sh": '. ./calc.sh; [ "$(add 2 3)" = 5 ]\n',
    }
    sub = "sub() { echo $(($1 - $2)); }\n"
    ran, _ = change(
        repository(tmp_path / "project", contents),
        planner=plan(task(files=["calc.sh"], tests="tests/sub.sh")),
        tester=files({"tests/sub.sh": '. ./calc.sh; [ "$(sub 5 3)" = 2 ]\n'}),
        coder=[files({"calc.sh": sub}), files({"calc.sh": contents["calc.sh"] + sub})],
    )
    assert (ran.status, ran.json["tasks"][0]["attempts"]) == (0, 2), ran.output
    assert "Weak: `make test` gives only an exit status" in ran.stderr.rpartition("DONE")[2]


@slow
@in_ci
def test_tests_in_a_language_that_nothing_runs_stop_the_build(tmp_path, installs):
    project = repository(
        tmp_path / "project", {"lib/calc.rb": "", "spec/calc_spec.rb": "describe Calc do\nend\n"}
    )
    ran, server = change(project)
    assert (ran.status, {seen.role for seen in server.requests}) == (4, {"setup"})
    assert "No part of the recipe runs spec/calc_spec.rb" in ran.stderr


@pytest.mark.heavy
def test_a_program_that_a_check_lacks_is_named_before_any_model_is_paid(project_with):
    ran, server = change(project_with(), "--check", "no-such-linter calc.py")
    assert (ran.status, server.requests) == (4, [])
    assert "A --check calls no-such-linter" in ran.stderr


@slow
@in_ci
def test_the_setup_role_mends_a_recipe_without_the_users_values_and_only_a_replay_counts(
    project_with, monkeypatch
):
    monkeypatch.setenv("DEPLOY_WORD", "open-sesame")
    generated = "from made import VALUE\n\n\ndef test_made():\n    assert VALUE == 1\n"
    project = project_with({"tests/test_made.py": generated, "make.sh": "echo VALUE = 1 > made.py\n"})
    recipe = (project / ".hive/recipe.toml").read_text()
    commands = {
        name: f"python -m pytest -p hive_pytest --ignore=tests/test_made.py {more}"
        for name, more in (("test", ""), ("test_some", '"$@"'), ("list_tests", "--collect-only"))
    }
    dodging = recipe + "".join(f"{name} = '{command}'\n" for name, command in commands.items())
    replies = [
        Say(calls=[("shell_exec", {"command": "env | sort; sh make.sh; ls"})]),
        f"```toml\n{dodging}```",
        f"```toml\n{recipe.replace('true', 'sh make.sh')}```",
    ]
    ran, server = change(project, "--env", "DEPLOY_WORD", setup=replies)

    assert (ran.status, ran.json["tests_passed"]) == (0, 3), ran.output
    shown = asked(server, "setup")[1].tool_results[0]
    assert "made.py" in shown and "DEPLOY_WORD" not in shown
    assert "Leave none out" in asked(server, "setup")[2].text
    again, second = change(project, "--env", "DEPLOY_WORD")
    assert (again.status, asked(second, "setup")) == (0, [])
    assert hive("replay").status == 0


@slow
@in_ci
def test_what_an_attempt_does_to_the_set_up_cannot_excuse_a_regression(project_with, hermes_home):
    configure(hermes_home, orchestrator=NO_RETRY)
    uses = "from made import ONE\nimport calc\n\n\ndef test_one():\n    assert calc.add(ONE, 1) == 2\n"
    project = project_with({"tests/test_calc.py": uses}, setup="echo ONE = 1 > made.py")
    spoiling = f"open('made.py', 'w').write('ONE = 5')\n\n\n{WRONG_ADD}{SUB}"
    ran, _ = change(project, coder=files({"calc.py": spoiling}))
    assert (ran.status, "passed before now fails" in ran.json["failure"]["summary"]) == (1, True), ran.output
    assert change(project)[0].status == 0


@slow
@in_ci
@pytest.mark.parametrize("backend", ["landlock", "none"])
def test_settings_in_a_folder_above_do_not_reach_the_project(tmp_path, hermes_home, monkeypatch, backend):
    if backend == "landlock":
        monkeypatch.setattr("hive.entry.preflight.find_sandbox", lambda name: Landlock(namespaces=False))
    monkeypatch.setenv("HIVE_CACHE_DIR", str(tmp_path / "cache"))
    configure(hermes_home, sandbox={"backend": backend}, stacks={"python": {"environment": {"EXTRA": "yes"}}})
    (tmp_path / "pyproject.toml").write_text(
        "[tool.pytest.ini_options]\naddopts = '--no-such-flag'\n[tool.uv]\nnonsense = 1\n"
    )
    test = f"import os, sys\n{TEST_ADD}    assert (os.environ['EXTRA'], sys.prefix) == ('yes', os.environ['VIRTUAL_ENV'])\n"
    with ModelServer(subtraction(tester=files({"tests/test_calc.py": test}))) as server:
        assert (new := build(server)).status == 0, new.output
    ran, _ = change(repository(tmp_path / "project", {"calc.py": ADD, "tests/test_calc.py": test}))
    assert (ran.status, ran.json["tests_passed"]) == (0, 2), ran.output


def test_a_web_project_stops_before_paying_where_no_server_can_listen(quick, monkeypatch):
    monkeypatch.setattr("hive.entry.preflight.find_sandbox", lambda name: Landlock(namespaces=False))
    with ModelServer(subtraction()) as server:
        ran = build(server, "A web server that shows the time.")
    assert (ran.status, server.requests) == (4, [])
    assert "allow_tcp" in ran.stderr
