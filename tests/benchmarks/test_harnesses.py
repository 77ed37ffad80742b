"""The harnesses count and judge rightly."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import httpx2
import pytest

from benchmarks import humaneval
from benchmarks.humaneval import Problem
from benchmarks.meter import Upstream, metered
from benchmarks.prices import cost_by_role
from hive.workspace.sandbox import find_sandbox
from tests.support.server import ModelServer, Say, Status
from tests.support.team import Team, brief, files, plan, task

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


def tokens(meter):
    return sum(call.prompt_tokens + call.reply_tokens for call in meter.calls)


def ask(meter, *texts, role="coder", **fields):
    body = {"model": "mock", "messages": [{"role": "user", "content": text} for text in texts], **fields}
    httpx2.post(f"{meter.url}/chat/completions", json=body, headers={"X-Hive-Role": role})


def test_a_repeated_beginning_is_priced_as_cached_in_whole_blocks():
    long, tool = "word " * 1700, {"type": "function", "function": {"name": "look"}}
    with (
        ModelServer(lambda seen: Say("ok", output_tokens=10)) as server,
        metered(Upstream(server.url, "mock")) as meter,
    ):
        ask(meter, long, "first")
        ask(meter, long, "second " * 500, role="tester")
        ask(meter, long[:3000], "too short a beginning" * 300)
        ask(meter, long, "first", tools=[tool])
    assert [call.repeated_tokens for call in meter.calls] == [0, 2048, 0, 0]
    assert cost_by_role(meter.calls)["tester"] == pytest.approx(
        meter.calls[1].prompt_tokens - 0.9 * 2048 + 50
    )
    reported = [replace(call, cached_tokens=1000 * (call.role == "tester")) for call in meter.calls]
    assert cost_by_role(reported)["tester"] == pytest.approx(meter.calls[1].prompt_tokens - 900 + 50)


def test_a_failure_that_a_repetition_mends_is_neither_a_fault_nor_cached():
    with ModelServer([Status(503), "ok"]) as server, metered(Upstream(server.url, "mock")) as meter:
        ask(meter, "word " * 1700)
        meter.settle()
        assert meter.faults
        ask(meter, "word " * 1700)
    assert not meter.faults and [call.repeated_tokens for call in meter.calls] == [0]


def test_requests_that_overlap_are_waited_for_once():
    together = threading.Barrier(3, action=lambda: time.sleep(0.2), timeout=30)
    with (
        ModelServer(lambda seen: str(together.wait())) as server,
        metered(Upstream(server.url, "mock")) as meter,
    ):
        began = time.monotonic()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda text: ask(meter, text), "abc"))
        assert meter.most_in_flight == 3 and 0.2 <= meter.model_seconds <= time.monotonic() - began


def test_the_meter_caps_counts_and_passes_lookups_on():
    with (
        ModelServer([returning("n")] * 2, context_tokens=999) as server,
        metered(Upstream(server.url, "mock", 50)) as meter,
    ):
        assert httpx2.get(f"{meter.url}/models").json()["data"][0]["max_model_len"] == 999
        for fields in ({"max_tokens": 4000}, {"stream": True}):
            httpx2.post(f"{meter.url}/chat/completions", json={"model": "mock", "messages": [], **fields})
    assert [seen.body["max_tokens"] for seen in server.requests] == [50, 50]
    assert tokens(meter) == 200


def test_stored_samples_stay_distinct_and_are_still_counted(tmp_path):
    with ModelServer(["greedy", "first", "second"]) as server:
        counts = []
        for _ in range(2):
            with metered(Upstream(server.url, "mock", 50, tmp_path)) as meter:
                bodies = ({"model": "mock", "messages": [], "temperature": heat} for heat in (0, 0, 0.7, 0.7))
                replies = [httpx2.post(f"{meter.url}/chat/completions", json=body).json() for body in bodies]
            said = [reply["choices"][0]["message"]["content"] for reply in replies]
            assert said == ["greedy", "greedy", "first", "second"]
            counts.append(tokens(meter))
    assert counts[0] == counts[1] > 0


@confined
@pytest.mark.heavy
def test_passing_the_examples_alone_is_done_but_wrong(tmp_path, capsys):
    misleading = replace(DOUBLE, task_id="Toy/1", canonical_solution="    return n\n")
    with ModelServer([returning("n + n"), returning("n"), returning("n * n")]) as server:
        for _ in range(2):  # the second run finds the results, and asks nothing
            humaneval.main(arguments(tmp_path, server, misleading, DOUBLE))
            said = capsys.readouterr().out
            assert "| plain | **all** | 1 of 1 | no claim | 1 of 1 | 1 | 100 | 140 | 140 |" in said
            assert "| retry | **all** | 0 of 1 | 1 of 1 | 0 of 1 | 2 | 200 | 280 | none solved |" in said


@confined
def test_an_outage_is_no_result(tmp_path, capsys):
    with ModelServer([Status(503)] * 2) as server:
        assert humaneval.main(arguments(tmp_path, server, DOUBLE)) == 1
    assert "gave no reply" in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*/*.json"))


@confined
def test_a_solution_that_exits_has_not_passed(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/solution.py").write_text("raise SystemExit(0)\n")
    assert DOUBLE.judge(tmp_path).failed


@confined
@pytest.mark.heavy
def test_hive_solves_a_function_in_the_chosen_range(tmp_path, shared_folder, capsys):
    test = "from solution import double\n\n\ndef test_double():\n    assert double(3) == 6\n"
    team = Team(
        architect=brief("double(n) doubles"),
        planner=plan(task(module="solution")),
        tester=files({"tests/test_solution.py": test}),
        coder=files({"solution.py": "def double(n):\n    return 2 * n\n"}),
    )
    with ModelServer(team) as server:
        given = arguments(tmp_path, server, DOUBLE, replace(DOUBLE, task_id="Toy/1"))
        humaneval.main(
            [*given, "--contenders", "hive", "--skip", "1", "--peers", str(shared_folder / "peers")]
        )
    said = capsys.readouterr().out
    assert "| hive | Toy-1 | 1 of 1 | 0 of 1 |" in said and "Toy-0" not in said
