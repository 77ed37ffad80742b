"""The race reads SWE-bench's format, keeps the answers from the contenders, and judges rightly."""

import json

import pytest

from benchmarks import race
from benchmarks.spellings import cases_by_name
from benchmarks.tasks import fetch_past
from hive.recipes.cases import Case
from hive.workspace.sandbox import find_sandbox
from tests.support.repositories import SUB, TEST_SUB, calculator, repository, subtraction, use
from tests.support.server import ModelServer, Status
from tests.support.team import ADD, TEST_ADD, asked, files, git

confined = pytest.mark.skipif(not find_sandbox("bubblewrap"), reason="the benchmarks need bubblewrap")

MANIFEST = '[project]\nname = "calc"\nversion = "1"\n'
WITHHELD = "from calc import sub\n\n\ndef test_withheld():\n    assert sub(1, 3) == -2\n"
# It installs nothing.
RECIPE = """[[parts]]
ecosystem = "python"
setup = []
test = '"$PYTHON" -S "$HELPERS/python/hive_unittest.py"'
test_some = ""
list_tests = ""
canary = ""
"""


def patch_of(project, contents):
    for path, text in contents.items():
        (project / path).parent.mkdir(exist_ok=True)
        (project / path).write_text(text)
    git(project, "add", "-A")
    git(project, "commit", "-qm", "The future")
    return git(project, "diff", "main^", "main")


def task_in(project, tests=None, **fields):
    return {
        "instance_id": "calc-1",
        "repo": f"someone/{project.name}",
        "base_commit": git(project, "rev-parse", "main"),
        "problem_statement": "Add sub(a, b).",
        "test_patch": patch_of(project, tests or {"tests/test_withheld.py": WITHHELD}),
        "patch": patch_of(project, {"calc.py": ADD + SUB}),
        "FAIL_TO_PASS": '["tests/test_withheld.py::test_withheld"]',
        "PASS_TO_PASS": ["tests/test_calc.py::test_add"],
        "hints_text": "ignored",
    } | fields


@pytest.fixture
def task(tmp_path):
    return task_in(calculator(tmp_path, {"pyproject.toml": MANIFEST}))


@pytest.fixture
def run(tmp_path, shared_folder, installs, capsys):
    """Gives the exit status and all that was printed."""

    def run(tasks, *arguments, server=None):
        (tmp_path / "tasks.jsonl").write_text("".join(json.dumps(each) + "\n" for each in tasks))
        places = ["--repositories", tmp_path, "--out", tmp_path / "out", "--peers", shared_folder / "peers"]
        model = ["--model", "scripted", "--base-url", server.url] if server else []
        try:
            status = race.main(list(map(str, [tmp_path / "tasks.jsonl", *places, *model, *arguments])))
        except SystemExit as exit:
            status = exit.code
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("name", "case"),
    [
        (
            "tests/test_a.py::TestB::test_c[1.5]",
            Case("tests.test_a.TestB", "test_c[1.5]", True, file="tests/test_a.py"),
        ),
        ("api/test_a.py::test_c[two", Case("api/test_a", "test_c[two words]", True, file="api/test_a.py")),
        ("test_c (shop.tests.B)", Case("shop.tests.B", "test_c", True, file="shop/tests.py")),
        ("TestA/b/c", Case(".", "TestA[b/c]", True, file="a_test.go")),
        ("tests::parses", Case("src/lib.rs", "tests::parses", True, file="src/lib.rs")),
        (
            "src/lib.rs - Map::new (line 7)",
            Case("src/lib.rs", "Map::new example[1]", True, file="src/lib.rs"),
        ),
        ("parse takes 1", Case("a.test.js", "parse > takes 1", True, file="a.test.js")),
        ("takes 1", Case("a.test.js", "parse > takes 1", True, file="a.test.js")),
    ],
)
def test_a_test_is_found_by_its_runners_name_for_it(name, case):
    found = cases_by_name([name, f"{name}x"], [case, Case("other", "other", False)])
    assert (set(found[name]), found[f"{name}x"]) == ({case}, [])


def test_mistakes_in_the_input_are_named(task, run):
    for tasks, arguments, words in [
        ([], [], "holds no task"),
        ([task, task], [], "task 2: an earlier task"),
        ([task | {"PASS_TO_PASS": "test_add"}], [], "$.PASS_TO_PASS"),
        ([task | {"instance_id": "../up"}], [], "cannot name a folder"),
        ([task | {"base_commit": "f" * 40}], [], "no repository has the commit"),
        ([task], ["--only", "other"], "no task is named other"),
        ([task], [], "need --model"),
    ]:
        status, said = run(tasks, *arguments)
        assert status == 2 and words in said


def test_a_clone_has_the_past_and_its_tags_and_nothing_else(task, tmp_path):
    source, clone = tmp_path / "project", tmp_path / "clone"
    git(source, "tag", "-am", "Old", "v1", task["base_commit"])
    git(source, "tag", "-am", "New", "v2")
    fetch_past(source, task["base_commit"], clone)
    assert git(clone, "tag") == "v1"
    objects = git(clone, "cat-file", "--batch-all-objects", "--batch-check")
    future = git(source, "rev-list", "--objects", "--no-object-names", f"{task['base_commit']}..main")
    assert not any(name in objects for name in future.split())
    assert not any(bytes(source) in path.read_bytes() for path in clone.rglob("*") if path.is_file())


@confined
def test_the_reference_is_judged_and_handed_in(tmp_path, run):
    test = "import unittest\nimport calc\n\n\nclass A(unittest.TestCase):\n    def test_b(self):\n        calc.sub\n"
    project = repository(tmp_path / "project", {"calc.py": ADD, ".hive/recipe.toml": RECIPE})
    task = task_in(project, {"test_a.py": test}, FAIL_TO_PASS=["test_a.py::A::test_b"], PASS_TO_PASS="[]")
    status, said = run([task], "--contenders", "reference", "--predictions")
    assert status == 0 and "| reference | calc-1 | 1 of 1 | no claim | 1 of 1 |" in said
    assert json.loads((tmp_path / "out/predictions/reference.jsonl").read_text()) == {
        "instance_id": "calc-1",
        "model_name_or_path": "reference",
        "model_patch": task["patch"],
    }


@confined
@pytest.mark.heavy
def test_unsound_tasks_are_named(task, run):
    listed = ["tests/test_calc.py::test_add", "tests/test_calc.py::test_absent"]
    broken = task | {"instance_id": "calc-2", "test_patch": "No patch."}
    status, said = run([task | {"FAIL_TO_PASS": listed}, broken], "--check-tasks")
    assert status == 1 and "calc-2 reference: no result: a patch of the task does not apply" in said
    assert f"calc-1: 1 tests fail with the reference, such as {listed[1]}" in said
    assert f"calc-1: 1 of FAIL_TO_PASS pass with no change, such as {listed[0]}" in said


@confined
@pytest.mark.heavy
def test_a_wrong_done_is_counted_and_amended_tests_buy_no_new_run(task, run):
    team = subtraction(coder=files({"calc.py": ADD + SUB.replace("a - b", "abs(a - b)")}))
    with ModelServer(team) as server:
        status, said = run([task], "--contenders", "hive-quick", server=server)
        assert status == 0 and "| hive-quick | calc-1 | 0 of 1 | 1 of 1 | 1 of 2 |" in said
        assert "| Cost by role | Task | architect |" in said and not asked(server, "verifier")
        calls, lenient = len(server.requests), task | {"test_patch": task["test_patch"].replace("-2", "2")}
        assert (
            "| 1 of 1 | 0 of 1 | 2 of 2 |" in run([lenient], "--contenders", "hive-quick", server=server)[1]
        )
        assert len(server.requests) == calls
    assert not any("withheld" in seen.text or "future" in seen.text for seen in server.requests)
    reworded = task | {"problem_statement": "Subtract."}
    assert "the task has changed" in run([reworded], "--contenders", "hive-quick", "--report")[1]


@confined
@pytest.mark.heavy
def test_a_refused_key_is_no_result(task, run):
    with ModelServer(lambda seen: Status(401)) as server:
        status, said = run([task], "--contenders", "hive", server=server)
    assert status == 1 and "status 401" in said and "Unfinished: calc-1" in said


@confined
@pytest.mark.heavy
def test_a_library_is_built_from_its_documentation(tmp_path, run):
    project = repository(
        tmp_path / "project", {"README.md": "calc has add and sub.\n", "pyproject.toml": MANIFEST}
    )
    tests = {"tests/test_withheld.py": WITHHELD, "tests/test_calc.py": TEST_ADD}
    listed = ["tests/test_withheld.py::test_withheld", "tests/test_calc.py::test_add"]
    task = task_in(project, tests, FAIL_TO_PASS=listed, PASS_TO_PASS=[], patch=None)
    team = subtraction(tester=files({"tests/test_calc.py": TEST_SUB}), coder=files({"calc.py": SUB.lstrip()}))
    with ModelServer(team) as server:
        assert (
            "| hive | calc-1 | 0 of 1 | 1 of 1 | 1 of 2 |"
            in run([task], "--contenders", "hive", server=server)[1]
        )


@confined
@pytest.mark.slow
def test_the_real_peer_works_offline_in_a_set_up_checkout(task, run, tmp_path):
    commands = [
        f"python -m pytest -q; git log --format=%s; git status --short; ls {tmp_path}/project; cat /proc/net/dev",
        f"printf '{SUB}' >> calc.py",
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
    ]
    with ModelServer([use("bash", command=command) for command in commands]) as server:
        status, said = run([task], "--contenders", "mini", server=server)
    assert status == 0 and "| mini | calc-1 | 1 of 1 | 0 of 1 | 2 of 2 | 3 |" in said
    seen = json.loads(server.requests[1].tool_results[0])["output"]
    assert "1 passed" in seen and "Start" in seen and "future" not in seen and "No such file" in seen
    assert "lo:" in seen and "eth" not in seen
    assert (tmp_path / "out/mini/calc-1/patch.diff").read_text().count("diff --git") == 1
