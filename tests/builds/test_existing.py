"""`--in`, `hive change`, `hive history` and `hive rollback`."""

from pathlib import Path

import pytest

from hive.repo.excerpts import excerpts
from hive.repo.map import project_map
from hive.settings.load import load_settings
from hive.workspace.trees import TreeStore
from tests.support.repositories import SUB, TEST_SUB, repository, subtraction
from tests.support.server import ModelServer
from tests.support.team import (
    ADD,
    EXAMPLES,
    PASS,
    TEST_ADD,
    WRONG_ADD,
    Team,
    asked,
    brief,
    build,
    configure,
    files,
    flags,
    git,
    hive,
    plan,
    task,
)

PADDING = "".join(f"\n\ndef pad_{number}():\n    return {number}\n" for number in range(2000))


@pytest.fixture
def project(tmp_path):
    broken = "def test_broken():\n    assert 1 == 2\n"
    contents = {"calc.py": ADD + PADDING, "tests/test_calc.py": TEST_ADD, "tests/test_old.py": broken}
    return repository(
        tmp_path / "project", contents | {"notes.txt": "a\r\nb\r\n", "Makefile": "test:\n\tpytest\n"}
    )


@pytest.mark.heavy
def test_a_feature_arrives_on_a_branch_and_nothing_of_the_users_is_touched(quick, project):
    (project / "calc.py").write_text("# my unsaved idea\n")
    (project / "extra.py").write_text("mine = 1\n")
    git(project, "add", "extra.py")
    before = git(project, "rev-parse", "HEAD"), (project / ".git/index").read_bytes()
    edit = f"<<<<<<< SEARCH\n    return a + b\n=======\n    return a + b\n{SUB}>>>>>>> REPLACE\n"
    coder = [
        files({"calc.py": ADD + SUB}),
        files({"calc.py": WRONG_ADD + SUB + PADDING}),
        files({"calc.py": ADD + SUB + PADDING, "Makefile": "test:\n\tpytest -k sub\n"}),
        files({"extra.py": "theirs = 1\n"}),
    ]
    objection = {"verdict": "minor", "issues": [{"file": "calc.py", "message": "Edit it in place."}]}
    team = subtraction(
        coder=coder, reviewer=lambda seen: objection if "calc.py shrank" in seen.text else PASS
    )
    with ModelServer(team) as server:
        ran = build(server, "Add sub(a, b).", "--in", project)
    with ModelServer(subtraction(coder=files({"calc.py": edit}))) as second:
        again = build(second, "Add sub(a, b).", "--in", project)

    assert (ran.status, ran.project, ran.json["branch"], again.json["branch"]) == (
        0,
        project,
        "hive/calc",
        "hive/calc-2",
    )
    for review, reason in zip(
        ran.reviews, ("in place", "passed before now fails", "which tests run"), strict=False
    ):
        assert reason in review["reason"]
    assert "1 tests pass and 1 do not" in ran.stderr
    assert before == (git(project, "rev-parse", "HEAD"), (project / ".git/index").read_bytes())
    assert [(project / name).read_text() for name in ("calc.py", "extra.py")] == [
        "# my unsaved idea\n",
        "mine = 1\n",
    ]
    assert git(project, "diff", "--numstat", "main", "hive/calc-2").split() == [
        *("4", "0", "calc.py"),
        *("5", "0", "tests/test_calc.py"),
    ]
    assert git(project, "fsck", "--no-dangling") == ""
    assert "parts only" in asked(second, "coder")[0].text
    assert "my unsaved idea" not in "".join(seen.text for seen in server.requests)


@pytest.mark.heavy
def test_an_old_test_that_has_turned_flaky_is_reported_and_does_not_block(quick, tmp_path, hermes_home):
    weather = tmp_path / "weather"
    weather.mkdir()
    configure(hermes_home, sandbox={"readable": [*load_settings().sandbox.readable, str(weather)]})
    flaky = f"import os\n\n\ndef test_calm():\n    assert not os.listdir({str(weather)!r})\n"
    project = repository(tmp_path / "project", {"calc.py": ADD, "tests/test_calm.py": flaky})

    def coder(seen):
        (weather / "storm").touch()
        return files({"calc.py": ADD + SUB})

    with ModelServer(subtraction(coder=coder)) as server:
        ran = build(server, "Add sub(a, b).", "--in", project)
    assert (ran.status, ran.json["flaky"]) == (0, ["tests.test_calm::test_calm"])


def test_old_tests_prove_no_new_requirement(quick, project, hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 0, "max_replans": 0, "max_test_sendbacks": 0})
    with ModelServer(subtraction(tester=files({"tests/test_calc.py": TEST_ADD}))) as server:
        ran = build(server, "Add sub(a, b).", "--in", project)
    assert ran.status == 1
    assert git(project, "branch", "--format=%(refname:short)") == "main"


def test_a_refactor_needs_a_diff_and_the_same_green_tests(quick, tmp_path):
    project = repository(tmp_path / "project", {"calc.py": ADD, "tests/test_calc.py": TEST_ADD})
    coder = ["Nothing to do.", files({"calc.py": "from operator import add\n"})]
    with ModelServer(
        Team(architect=brief(kind="refactor"), planner=plan(task(tests="")), coder=coder)
    ) as server:
        ran = build(server, "Use the operator module.", "--in", project)
    assert (ran.status, ran.json["requirements"][0]["status"]) == (0, "kept")
    assert ran.json["requirements"][0]["note"] == "old tests, of which none has begun to fail: 1"
    assert "No file was changed" in ran.reviews[0]["reason"]


@pytest.mark.heavy
def test_a_build_two_changes_and_a_rollback(quick, monkeypatch):
    with ModelServer(Team()) as server:
        project = build(server, EXAMPLES).project
    (project / "NOTES.md").write_text("Mine.\n")
    monkeypatch.chdir(project)

    with ModelServer(
        subtraction(coder=[files({"calc.py": WRONG_ADD + SUB}), files({"calc.py": ADD + SUB})])
    ) as server:
        second = hive("change", "Also sub.\n>>> sub(9, 1)\n8", "--yes", *flags(server))
    assert (second.status, second.json["version"], second.json["tests_passed"]) == (0, 2, 5)
    assert EXAMPLES.strip() in asked(server, "coder")[0].text
    assert "passed before now fails" in asked(server, "coder")[1].text
    assert "sub(a, b) subtracts" in (project / "CHANGELOG.md").read_text()

    absolute = subtraction(
        architect=brief("sub is never negative", changing=["tests/test_calc.py::test_sub"]),
        tester=files({"tests/test_calc.py": TEST_SUB.replace("5, 3", "3, 5")}),
        reviewer=PASS
        | {"protected": [{"name": "test_sub", "called_for": True, "reason": "It is absolute."}]},
        coder=lambda seen: (
            (project / "calc.py").write_text("# edited meanwhile\n") * ""
            + files({"calc.py": ADD + SUB.replace("a - b", "abs(a - b)")})
        ),
    )
    with ModelServer(absolute) as server:
        third = hive("change", "Make sub absolute.", "--yes", *flags(server))
    assert (third.status, third.json["branch"]) == (0, "hive/calc-v3")
    assert (project / "calc.py").read_text() == "# edited meanwhile\n"
    assert "tests/test_calc.py::test_sub" in third.stderr and "It is absolute." in third.stderr
    assert "git merge hive/calc-v3" in hive("rollback").stderr
    git(project, "checkout", "calc.py")
    git(project, "merge", "hive/calc-v3")

    (project / "NOTES.md").write_text("Mine, edited.\n")
    assert hive("rollback", "1").status == 0
    assert (project / "calc.py").read_text() == ADD
    assert git(project, "show", "HEAD~1:NOTES.md") == "Mine, edited."
    assert hive("rollback", "3").status == 0
    assert "abs(a - b)" in (project / "calc.py").read_text()
    assert hive("rollback", "9").status == 2
    versions = hive("history", "--json").json["versions"]
    assert [version["restores"] for version in versions] == [0, 0, 0, 1, 3]
    assert all(git(project, "merge-base", "HEAD", each["commit"]) == each["commit"] for each in versions)
    assert "Make sub absolute." in hive("history").stdout


@pytest.mark.parametrize("count", [30, 300])
def test_a_map_and_excerpts_fit_their_room_at_any_size_and_lead_with_what_matters(tmp_path, count):
    contents = {f"pkg/part_{n}.py": f"def helper_{n}():\n    return {n}\n" * 40 for n in range(count)}
    contents["pkg/zz.py"] = PADDING + "\n\ndef export_invoice(rows):\n    return rows\n" + PADDING
    project = repository(tmp_path / "project", contents)
    store = TreeStore(Path(project / ".git"))
    tree = store.tree_of("HEAD")
    outline = project_map(tree, "Add CSV to the invoice export", 600)
    shown = excerpts(tree, ["pkg/zz.py", *contents], "export_invoice", 5000)
    assert len(outline) <= 600
    assert "pkg/zz.py: export_invoice" in outline
    assert sum(len(each.text) for each in shown) <= 5000
    assert "    return rows" in shown[0].text
