"""The benchmark of verdicts counts rightly, and keeps its answers from the judges."""

import json
import re
from pathlib import Path

import pytest

from benchmarks import verdicts
from tests.support.repositories import SUB, calculator, subtraction
from tests.support.server import ModelServer, Status
from tests.support.team import ADD, WRONG_ADD, asked, git

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("quick")]


@pytest.fixture
def cases(tmp_path):
    project = calculator(tmp_path)
    for name, text in (("good", ADD + SUB), ("subtle", ADD + SUB.replace("-", "+")), ("gross", WRONG_ADD)):
        (project / "calc.py").write_text(text)
        (tmp_path / f"{name}.patch").write_text(git(project, "diff") + "\n")
    git(project, "commit", "-qam", "The future")
    shared = {"repository": "project", "base": "main^", "request": "Add sub(a, b).", "right": "good.patch"}
    listed = [
        shared | {"name": "subtle", "wrong": "subtle.patch"},
        shared | {"name": "gross", "wrong": "gross.patch", "held_out": True},
    ]
    (tmp_path / "cases.json").write_text(json.dumps(listed))
    return tmp_path / "cases.json"


def run(cases, server, *more):
    model = ["--model", "scripted", "--base-url", server.url]
    return verdicts.main([str(cases), *model, "--results", str(cases.parent / "results"), *more])


def test_three_judges_are_counted_and_a_second_run_goes_on(cases, capsys):
    with ModelServer(subtraction(**{"plain-review": "No cause to refuse.\n**ACCEPT**"})) as server:
        assert run(cases, server, "--only", "subtle") == 0
        first, calls = capsys.readouterr().out, len(server.requests)
        assert run(cases, server, "--only", "subtle") == 0
        assert (capsys.readouterr().out, len(server.requests)) == (first, calls)
    assert "| tuning | verify | 1 of 1 | 1 | 0 of 1 | 0 of 2 |" in first
    assert "| tuning | suite | 0 of 1 | 0 | 0 of 1 |" in first
    assert "| tuning | review | 0 of 1 | 0 | 0 of 1 |" in first
    assert len(asked(server, "plain-review")) == 2
    assert not any(re.search(r"subtle|good\.patch|The future", seen.text) for seen in server.requests)


def test_an_outage_is_no_result_and_held_out_cases_stand_apart(cases, capsys):
    with ModelServer(lambda seen: Status(500)) as server:
        assert run(cases, server, "--only", "gross", "--judges", "suite", "review") == 1
    said = capsys.readouterr().out
    assert "| held out | suite | 1 of 1 | 1 | 0 of 1 |" in said and "Unfinished: gross" in said
    assert "| review |" not in said and not list(cases.parent.glob("results/*/*review*"))


def test_clones_differ_only_in_the_patch_and_lack_the_future(cases):
    case, seen = verdicts.load_cases(cases, ["subtle"])[0], set()
    for patch in (case.right, case.wrong):
        with verdicts.committed(case, Path(patch).read_bytes()) as change:
            seen.add((change.clone, git(change.clone, "log", "--all", "--format=%s %D %an %ad")))
            assert git(case.repository, "rev-parse", "main") not in git(
                change.clone, "cat-file", "--batch-all-objects", "--batch-check"
            )
    assert len(seen) == 1
