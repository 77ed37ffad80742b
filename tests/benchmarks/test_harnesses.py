"""The harnesses count and judge rightly."""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path

import httpx2
import pytest

from benchmarks import humaneval, projects
from benchmarks.humaneval import Problem
from benchmarks.meter import Upstream, metered
from hive.workspace.sandbox import find_sandbox
from tests.support.server import ModelServer, Say, Status

confined = pytest.mark.skipif(not find_sandbox("bubblewrap"), reason="the benchmarks need bubblewrap")

DOUBLE = Problem(
    task_id="Toy/0",
    prompt='def double(n):\n    """\n    >>> double(2)\n    4\n    """\n',
    entry_point="double",
    canonical_solution="    return 2 * n\n",
    test="def check(candidate):\n    assert candidate(5) == 10\n",
)


def returning(expression):
    return Say(f"```python\ndef double(n):\n    return {expression}\n```", input_tokens=90, output_tokens=10)


def arguments(folder, server, *problems):
    data = folder / "tasks.jsonl"
    data.write_text("".join(json.dumps(asdict(problem)) + "\n" for problem in problems))
    model = ["--base-url", server.url, "--model", "mock"]
    return [str(data), *model, "--out", str(folder / "out"), "--contenders", "plain", "retry"]


def test_the_meter_caps_counts_and_passes_lookups_on():
    with (
        ModelServer([returning("n")] * 2, context_tokens=999) as server,
        metered(Upstream(server.url, "mock", 50)) as meter,
    ):
        assert httpx2.get(f"{meter.url}/models").json()["data"][0]["max_model_len"] == 999
        for fields in ({"max_tokens": 4000}, {"stream": True}):
            httpx2.post(f"{meter.url}/chat/completions", json={"model": "mock", "messages": [], **fields})
    assert [seen.body["max_tokens"] for seen in server.requests] == [50, 50]
    assert meter.tokens == 200


def test_stored_samples_stay_distinct_and_are_still_counted(tmp_path):
    with ModelServer(["greedy", "first", "second"]) as server:
        counts = []
        for _ in range(2):
            with metered(Upstream(server.url, "mock", 50, tmp_path)) as meter:
                bodies = ({"model": "mock", "messages": [], "temperature": heat} for heat in (0, 0, 0.7, 0.7))
                replies = [httpx2.post(f"{meter.url}/chat/completions", json=body).json() for body in bodies]
            said = [reply["choices"][0]["message"]["content"] for reply in replies]
            assert said == ["greedy", "greedy", "first", "second"]
            counts.append(meter.tokens)
    assert counts[0] == counts[1] > 0


@confined
@pytest.mark.heavy
def test_passing_the_examples_alone_is_done_but_wrong(tmp_path, capsys):
    misleading = replace(DOUBLE, task_id="Toy/1", canonical_solution="    return n\n")
    with ModelServer([returning("n + n"), returning("n"), returning("n * n")]) as server:
        for _ in range(2):  # the second run finds the results, and asks nothing
            humaneval.main(arguments(tmp_path, server, misleading, DOUBLE))
            assert capsys.readouterr().out.splitlines()[2:] == [
                "| plain | 1 of 1 | makes no claim | 100 | 100 |",
                "| retry | 0 of 1 | 1 of 1 | 200 | none solved |",
            ]


@confined
def test_an_outage_is_no_result(tmp_path):
    with ModelServer([Status(503)]) as server, pytest.raises(SystemExit, match="gave no reply"):
        humaneval.main(arguments(tmp_path, server, DOUBLE))
    assert not list(tmp_path.glob("out/*/*.json"))


@confined
def test_a_solution_that_exits_has_not_passed(tmp_path):
    (tmp_path / "solution.py").write_text("raise SystemExit(0)\n")
    assert DOUBLE.judge(tmp_path) == (0, 1)


@confined
@pytest.mark.parametrize(("source", "passed"), [("value = 1", 1), ("import missing", 0)])
@pytest.mark.heavy
def test_hidden_tests_are_counted_out_of_all_of_them(tmp_path, monkeypatch, source, passed):
    hidden = """import pytest
from toy import value
def test_right(): assert value == 1
def test_wrong(): assert value == 2
def test_skipped(): pytest.skip()
"""
    for path, text in {"specs/toy/hidden.py": hidden, "project/toy.py": source}.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    monkeypatch.setattr(projects, "SPECS", tmp_path / "specs")
    assert projects.Project("toy", 3).judge(Path(sys.prefix), tmp_path / "project") == (passed, 3)
