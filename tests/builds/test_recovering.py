"""Disputes, reviews, merges and replans, as whole builds."""

import json

import pytest

from hive.builds.store import find_build
from tests.support.sandboxes import wait_until
from tests.support.server import ModelServer
from tests.support.team import (
    ADD,
    EXAMPLES,
    TEST_ADD,
    ByTask,
    Team,
    asked,
    build,
    configure,
    files,
    git,
    hive,
    modules,
    plan,
    task,
)

WRONG_TEST = TEST_ADD + "\n\ndef test_wrong():\n    assert add(2, 2) == 5\n"


def ruling(decision):
    def reviewer(seen):
        rulings = [{"test": "test_wrong", "ruling": decision, "reason": "2 + 2 is 4"}]
        return {"rulings": rulings} if "keep failing" in seen.text else {"verdict": "pass"}

    return reviewer


def test_a_wrong_test_is_struck_on_the_record(quick):
    with ModelServer(
        Team(tester=files({"tests/test_calc.py": WRONG_TEST}), reviewer=ruling("strike"))
    ) as server:
        ran = build(server)
    assert (ran.project / "tests/test_calc.py").read_text() == TEST_ADD
    assert [review["basis"] for review in ran.reviews] == ["gates", "dispute", "reviewer"]
    assert "test_wrong was struck: 2 + 2 is 4" in ran.stderr
    assert len(asked(server, "coder")) == 2


@pytest.mark.heavy
def test_a_wrong_test_is_rewritten_by_the_tester(quick):
    mended = WRONG_TEST.replace("2) == 5", "2) == 4")
    tester = [files({"tests/test_calc.py": text}) for text in (WRONG_TEST, mended)]
    with ModelServer(Team(tester=tester, reviewer=ruling("rewrite"))) as server:
        ran = build(server)
    assert (ran.project / "tests/test_calc.py").read_text() == mended


def test_a_reviewer_that_passes_everything_strikes_nothing(quick, hermes_home):
    configure(hermes_home, orchestrator={"max_replans": 0})
    with ModelServer(Team(tester=files({"tests/test_calc.py": WRONG_TEST}))) as server:
        ran = build(server, EXAMPLES)
    assert (ran.status, len(asked(server, "reviewer"))) == (1, 1)


def test_code_strikes_a_test_that_contradicts_the_user_and_overlooks_a_silent_reviewer(quick):
    tests = TEST_ADD + "\n\ndef test_wrong():\n    assert add(1, 2) == 4\n"
    with ModelServer(Team(tester=files({"tests/test_calc.py": tests}), reviewer="")) as server:
        ran = build(server, EXAMPLES)
    assert "contradicts the user's example" in ran.stderr
    assert [(review["verdict"], review["basis"]) for review in ran.reviews] == [("pass", "default")]


@pytest.mark.heavy
def test_with_no_attempt_left_the_best_green_one_passes_and_the_objection_is_reported(quick, hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 1})
    minor = {"verdict": "minor", "issues": [{"file": "calc.py", "message": "no type check"}]}
    with ModelServer(
        Team(coder=[files({"calc.py": ADD}), files({"calc.py": "def add(\n"})], reviewer=minor)
    ) as server:
        ran = build(server)
    assert (ran.project / "calc.py").read_text() == ADD
    assert "no type check" in asked(server, "coder")[1].text
    assert "open objection: calc.py: no type check" in ran.stderr


def test_an_invalid_plan_is_asked_for_again_with_its_fault(quick):
    triple_quoted = '{"tasks": [{"id": "T1", "interface": """add(a, b)\n"""'
    cyclic = plan(task(depends_on=["T2"]), task("T2", "other", depends_on=["T1"]))
    with ModelServer(
        Team(planner=[triple_quoted, cyclic, f"Here it is:\n```json\n{json.dumps(plan())}\n```"])
    ) as server:
        assert build(server).status == 0
    assert "does not parse" in asked(server, "planner")[1].text
    assert "cycle" in asked(server, "planner")[2].text


@pytest.mark.heavy
def test_a_foreign_file_fails_the_attempt_and_an_unowned_one_is_granted_to_the_first(quick):
    scripts = modules(a=[], b=[])

    def coder(seen):
        extra = {"Ta": {"mb.py": "x = 1\n"}, "Tb": {}}[seen.task] if "went wrong" not in seen.text else {}
        shared = {} if "meanwhile" in seen.text else {"shared.py": f"OWNER = {seen.task!r}\n"}
        return scripts["coder"](seen) + files(extra | shared)

    with ModelServer(Team(**scripts | {"coder": coder})) as server:
        ran = build(server)
    assert ran.status == 0
    assert "mb.py belongs to task Tb" in ran.reviews[0]["reason"]
    clash = next(review for review in ran.reviews if review["basis"] == "merge")
    assert clash["task"] not in (ran.project / "shared.py").read_text()


def test_a_merge_that_breaks_accepted_work_is_replanned_and_that_work_is_kept(quick):
    scripts = modules(a=[], b=["a"], c=["a"])
    scripts["planner"]["tasks"][2]["files"].append("ma.py")
    a_with = "def value():\n    return 'a'\n\n\nNAME = {!r}\n".format

    def change_a(seen):
        if "merge breaks" in seen.text:
            return scripts["coder"](seen)
        wait_until(lambda: "Tb" in find_build(None).checkpoint().accepted, 120)
        return scripts["coder"](seen) + files({"ma.py": a_with("changed")})

    coder = ByTask(
        Ta=files({"ma.py": a_with("b")}),
        Tb=files({"mb.py": "from ma import NAME\n\n\ndef value():\n    return NAME\n"}),
        Tc=change_a,
    )
    with ModelServer(Team(**scripts | {"coder": coder})) as server:
        ran = build(server)
    assert ran.status == 0
    assert any("merge breaks accepted work" in review["reason"] for review in ran.reviews)
    assert [len(asked(server, "coder", name)) for name in ("Ta", "Tb", "Tc")] == [1, 1, 2]
    assert len(git(ran.project, "log", "--format=%s").splitlines()) == 3


def test_after_failing_a_resume_with_a_hint_and_another_model_keeps_finished_work(quick, hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 0, "max_replans": 0})
    scripts = modules(a=[], b=[])

    def coder(seen):
        return (
            "I give up." if seen.task == "Tb" and seen.body["model"] != "better" else scripts["coder"](seen)
        )

    with ModelServer(Team(**scripts | {"coder": coder})) as server:
        assert build(server).status == 1
        ran = hive("resume", "--hint", "Return the letter.", "--model", "better", "--json")
    assert ran.status == 0
    assert [len(asked(server, role, "Ta")) for role in ("tester", "coder", "reviewer")] == [1, 1, 1]
    assert "Return the letter." in asked(server, "coder", "Tb")[-1].text


@pytest.mark.heavy
def test_a_task_that_waited_for_a_dropped_one_is_still_done(quick, hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 0})
    scripts = modules(a=[], b=["a"])
    planner = [scripts["planner"], plan(task("Tb", "mb"))]
    coder = ByTask(Ta="I give up.", Tb=scripts["coder"])
    with ModelServer(Team(**scripts | {"planner": planner, "coder": coder})) as server:
        ran = build(server)
    assert (ran.project / "mb.py").exists()


@pytest.mark.heavy
def test_scaffolding_goes_first_and_declared_dependencies_reach_the_manifest(installs):
    scaffold = {"id": "S", "title": "Lay out", "files": ["pkg/__init__.py"], "tests": ""}
    coder = ByTask(
        S=files({"pkg/__init__.py": '"""A package."""\n'}),
        T1=files({"calc.py": f"import pkg\nimport six\n{ADD}", "requirements.txt": "six>=1.16\n"}),
    )
    with ModelServer(Team(planner=plan(task(), scaffold), coder=coder)) as server:
        ran = build(server)
    assert git(ran.project, "log", "--format=%s").splitlines() == ["Write calc", "Lay out"]
    assert 'dependencies = ["six>=1.16"]' in (ran.project / "pyproject.toml").read_text()
    assert not asked(server, "tester", "S")
