"""`hive report` on real builds."""

import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from hive.report.diffs import PAGE_LINES
from hive.storage.records import MutationScore, Strength, Survivor
from tests.report.pages import MARKUP, large, report, staged
from tests.support.server import ModelServer, Say, Status
from tests.support.team import (
    ADD,
    EXAMPLES,
    IDEA,
    TEST_ADD,
    WRONG_ADD,
    Team,
    brief,
    build,
    configure,
    files,
    finished,
    flags,
    git,
    hive,
    hive_process,
    plan,
    task,
)

SUB = {
    "architect": brief("sub(a, b) returns the difference"),
    "planner": plan(task(module="minus")),
    "tester": files(
        {"tests/test_minus.py": "from minus import sub\n\n\ndef test_sub():\n    assert sub(3, 1) == 2\n"}
    ),
    "coder": files({"minus.py": "def sub(a, b):\n    return a - b\n"}),
}


def test_a_finished_build_shows_its_evidence_and_keeps_model_text_as_text(quick, tmp_path, monkeypatch):
    key = "sk-a-key-that-was-set-later-0123456789"
    team = Team(
        architect=brief(f"sums {MARKUP}", summary=MARKUP, assumptions=[f"whole numbers `{MARKUP}`"]),
        planner=plan(task(title=MARKUP)),
        coder=[
            Say(files({"calc.py": WRONG_ADD}), input_tokens=7000, output_tokens=30),
            Say(files({"calc.py": f"# {MARKUP} {key}\n{ADD}"}), input_tokens=5000, output_tokens=40),
        ],
        reviewer={"verdict": "minor", "issues": [{"file": "elsewhere.py", "message": f"Ugly {MARKUP}"}]},
    )
    with ModelServer(team) as server:
        ran = build(server, f"{MARKUP}\n{EXAMPLES}")
    assert ran.status == 0, ran.output
    monkeypatch.setenv("OPENAI_API_KEY", key)
    page = report()

    assert page.text("h1") == "DONE calc"
    assert "1 / 1 requirements met 2 / 2 of your checks pass" in page.text("header")
    assert f"1. sums {MARKUP} 1 test verified ✓ test_add" in page.section("v1-requirements")
    assert page.text("blockquote").startswith(f"{MARKUP} {IDEA}")
    assert [page.text(f"table[@class='checks']/tbody/tr/td[{n}]") for n in (2, 3)] == ["✗ ✗", "✓ ✓"]
    assert "Override T1" in page.section("v1-concerns") and f"Ugly {MARKUP}" in page.section("v1-concerns")
    assert "Assumed whole numbers" in page.section("v1-concerns")
    assert page.text("code[@class='inline']") == MARKUP
    assert "Attempt 1 llm Gates The user's check fails" in page.section("v1-tasks")
    assert "return a + b" in page.section("v1-changes") and "return a - b" not in page.section("v1-changes")
    assert "coder scripted 2 12,000 0 70" in page.section("v1-cost")
    assert f"{ran.json['tokens']:,} tokens" in page.text("header")
    assert "Worker 1" in page.section("v1-timeline") and "Worker 2" not in page.section("v1-timeline")
    assert not (page.all("script") or page.all("img") or page.all("*[@src]") or page.all("*[@style]"))
    assert key not in page.html

    written = hive("report", "calc", "--json").json
    assert Path(written["report"]) == ran.workspace / "report.html"
    assert [each["label"] for each in written["concerns"]] == ["Override"] and len(written["assumed"]) == 1
    assert hive("report", "-o", tmp_path / "new/page.html").stdout == f"{tmp_path}/new/page.html\n"
    assert (tmp_path / "new/page.html").read_text().lstrip().startswith("<!doctype html>")
    refused = hive("report", "-o", tmp_path)
    assert refused.status == 2 and "Name another file" in refused.stderr

    reply = next(ran.workspace.glob("audit/*-model-*"))
    for path in (reply, *ran.workspace.glob("**/results/T1-2.json*")):
        path.write_text("{")
    concerns = report().section("v1-concerns")
    assert "Unreadable results/T1-2.json" in concerns and f"Unreadable audit/{reply.name}" in concerns


def test_a_failed_build_names_the_red_test_and_shows_the_work(quick, hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 0, "max_replans": 0, "max_disputes": 0})
    with ModelServer(Team(coder=files({"calc.py": WRONG_ADD}))) as server:
        assert build(server).status == 1
    page = report()
    assert page.text("h1") == "FAILED calc" and "assert -1 == 5" in page.text("header")
    assert "0 / 1 requirements passing so far" in page.text("header")
    assert "failing ✗ test_add" in page.section("v1-requirements")
    assert "return a - b" in page.section("v1-changes")


@pytest.mark.heavy
def test_a_struck_test_is_reported(quick, hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 0})
    tests = f"{TEST_ADD}\n\ndef test_wrong():\n    assert add(1, 1) == 3\n"
    ruling = {"rulings": [{"test": "test_wrong", "ruling": "strike", "reason": "One and one is two."}]}
    team = Team(tester=files({"tests/test_calc.py": tests}), reviewer=[ruling, {"verdict": "pass"}])
    with ModelServer(team) as server:
        assert build(server).status == 0
    page = report()
    assert "Test struck T1 test_wrong: One and one is two." in page.section("v1-concerns")
    assert "Dispute test_wrong struck" in page.section("v1-tasks")
    assert "test_wrong" not in page.section("v1-requirements")


@pytest.mark.slow
def test_a_build_that_is_stopped_waiting_running_or_killed(quick):
    with ModelServer(lambda seen: Status(401, "No such key")) as server:
        assert hive("build", IDEA, *flags(server)).status == 4
    page = report()
    assert page.text("h1").startswith("STOPPED") and "There is no brief yet" in page.text("main")
    assert "no plan yet" in hive("graph", page.text("h1").split()[1]).stderr

    coding, released = threading.Event(), threading.Event()

    def coder(seen):
        coding.set()
        released.wait(120)
        return "Too late."

    with ModelServer(Team(architect=[brief(questions=["Floats too?"]), brief()], coder=coder)) as server:
        assert hive("resume", *flags(server)).status == 3
        assert "WAITING" in report().text("h1") and "Floats too?" in report().text("header")
        process = hive_process("resume", "--answer", "Only integers.", "--yes")
        try:
            assert coding.wait(120)
            page = report()
        finally:
            process.kill()
            finished(process)
            released.set()
    assert page.text("h1") == "RUNNING calc" and "under way" in page.section("v1-tasks")
    assert "Floats too? Only integers." in page.section("v1-request")
    assert "no evidence yet" in page.section("v1-requirements")
    assert report().text("h1") == "STOPPED calc" and "interrupted" in report().section("v1-tasks")


@pytest.mark.slow
def test_versions_of_an_existing_repository_and_a_rollback(quick, tmp_path):
    repository = tmp_path / "theirs"
    (repository / "tests").mkdir(parents=True)
    (repository / "tests/test_old.py").write_text("def test_broken():\n    assert 1 == 2\n")
    (repository / "calc.py").write_text('"""Arithmetic."""\n\nOLD = 1\n')
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(repository, *arguments)
    with ModelServer(Team(coder=files({"calc.py": f'"""Arithmetic."""\n\n{ADD}'}))) as server:
        assert build(server, IDEA, "--in", repository).status == 0
    page = report()
    assert "git merge hive/calc" in page.text("header") and "test_broken" in page.section("v1-concerns")
    assert [(each.get("data-n"), each.text) for each in page.all("div[@class='del']")] == [("3", "OLD = 1")]
    assert "test_old.py" not in page.section("v1-changes")

    with ModelServer(Team(**SUB)) as server:
        changed = hive("change", "Subtract too.", "--yes", *flags(server))
    page = report()
    assert "git merge hive/calc-v2" in page.text("header")
    assert "test_sub" in page.section("v2-requirements") and "test_add" in page.section("v1-requirements")
    assert "minus.py" in page.section("v2-changes") and "calc.py" not in page.section("v2-changes")
    assert "Write calc" in page.section("v1-tasks") and "Write calc" not in page.section("v2-tasks")
    assert f"All versions {changed.json['usage']['input_tokens']:,}" in page.section("v2-cost")

    assert hive("rollback").status == 0
    page = report()
    assert "Rolled back to the files of version 1" in page.text("header")
    assert "minus.py deleted" in page.section("v3-changes") and "test_sub" in page.section("versions")
    assert "Write calc" in hive("graph", "calc").stdout


@pytest.mark.slow
def test_200_tasks_and_huge_diffs_make_a_page_of_bounded_size():
    large()
    page = report()
    assert len(page.all("details[@class='task']")) == len(page.all("a[@class='node good']")) == 200
    assert len(page.all("div[@data-n]")) == PAGE_LINES and len(page.html) < 3_000_000
    changes = page.section("v1-changes")
    assert (
        "print('small')" in changes
        and "data.csv new +300,000" in changes
        and "logo.png new binary" in changes
    )
    assert "Not all of this diff is shown" in changes


def test_a_diff_hides_nothing():
    text = "ok = True\r\n# \u202e hidden\x1b[8m\n\n++ b/other\n@@ -1 +1 @@\nlast"
    staged({"T1": []}, {'odd "name"\n[1].py': text})
    lines = [(each.get("data-n"), each.text or "") for each in report().all("div[@class='add']")]
    shown = ["ok = True", "# ⟨U+202E⟩ hidden⟨U+001B⟩[8m", "", "++ b/other", "@@ -1 +1 @@", "last"]
    assert lines == list(zip("123456", shown, strict=True))


def test_coverage_and_mutants_are_shown_where_they_were_measured():
    made = staged({"T1": []}, {"calc.py": ADD})
    assert not report().section("v1-strength")
    strength = Strength(
        lines_covered=9,
        lines_total=10,
        uncovered={"calc.py": [7]},
        before=MutationScore(8, 6, 3),
        after=MutationScore(8, 6, 5),
        survivors=[Survivor("calc.py", 4, "if a < b:", "if a <= b:")],
        added_tests=["test_edge"],
    )
    made.save(replace(made.result("T1", 1), strength=strength))
    page = report()
    for part in ("covered 9 / 10", "caught 5 / 6", "3 of 6", "untried: 2", "calc.py: 7", "if a <= b:"):
        assert part in page.section("v1-strength")
    assert "Weak tests T1" in page.section("v1-concerns")


@pytest.mark.parametrize("command", ["report", "graph"])
def test_an_unknown_build_is_a_usage_error(command):
    ran = hive(command, "nothing")
    assert ran.status == 2 and "hive list" in ran.stderr
