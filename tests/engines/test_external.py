"""run_engine with a scripted engine that is defined as a user would define one."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hive.engines.choice import pick_engine
from hive.errors import Interrupted, Stopped
from hive.models.errors import ProviderError
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings
from hive.workspace.processes import kill_all
from hive.workspace.sandbox import find_sandbox
from tests.support.engines import KEY, Ledger, engine_named, run_in
from tests.support.sandboxes import wait_until
from tests.support.server import ErrorInside, ModelServer, Say, Silence, Status

SCRIPT = str(Path(__file__).with_name("scripted_engine.py"))
RECORD = {
    "command": [sys.executable, "-S", SCRIPT],
    "readable": [SCRIPT],
    "wires": ["chat"],
    "environment": {"MODEL_URL": "{url}", "MODEL_TOKEN": "{token}"},
    "files": {".mine/config.json": '{"model": "{model}", "key": "{token}"}'},
    "result": {"text": "answer.text", "failed": "problem"},
}


@pytest.fixture
def meter():
    ledger = Ledger()
    yield ledger
    assert ledger.open == 0


@pytest.fixture
def run(tmp_path, meter):
    sandbox = find_sandbox() or pytest.skip("no sandbox works on this machine")

    def run(server=None, *, record=RECORD, model="mock", wire="chat", url="", **options):
        endpoint = Endpoint("custom", model, server.url if server else url, wire, KEY, "MY_KEY")
        engine = engine_named("mine", record)
        return run_in(tmp_path, engine, endpoint=endpoint, meter=meter, sandbox=sandbox, **options)

    return run


def test_an_engine_with_capitals_in_its_name_can_be_chosen():
    endpoint = Endpoint("custom", "mock", "http://127.0.0.1/v1")
    engine, _ = pick_engine("mycoder", Settings(engines={"MyCoder": RECORD}), endpoint, pytest.fail)
    assert engine.name == "MyCoder"


def test_an_engine_works_through_the_gateway(run, meter, tmp_path):
    steps = [Say(text, input_tokens=100, output_tokens=7) for text in ("open('a.py', 'w')", "done")]
    with ModelServer(steps) as server:
        result = run(server, prompt="Write 答案.")
    assert (result.ok, result.text, result.failure) == (True, "Finished.", "")
    assert (tmp_path / "tree/a.py").exists()
    assert result.usage == meter.spent
    assert (result.usage.input_tokens, result.usage.output_tokens, result.usage.unpriced_tokens) == (
        200,
        14,
        214,
    )
    for seen in server.requests:
        assert (seen.role, seen.task, seen.text, seen.body["model"]) == ("coder", "T1", "Write 答案.", "mock")
        assert seen.headers["Authorization"] == f"Bearer {KEY}"


def test_a_reasoning_model_has_room_unless_its_server_allows_less(run):
    def answer(seen):
        return Status(400, "max_tokens must be at most 32768") if seen.body["max_tokens"] > 32_768 else "done"

    with ModelServer(answer) as server:
        assert run(server, model="deepseek-v4-pro").ok
    assert [seen.body["max_tokens"] for seen in server.requests] == [64_000, 32_768]


def test_the_key_is_nowhere_that_the_engine_can_look(run, tmp_path, hermes_home, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    hermes_home.mkdir()
    (hermes_home / ".env").write_text(KEY)
    look = f"os.system('(env; cat ~/.mine/* {hermes_home}/.env) > seen 2>&1')"
    echo = "open('seen', 'a').write(post({})[1])"
    with ModelServer([look, echo, Status(400, f"Echoing {KEY}"), "done"]) as server:
        assert run(server).ok
    seen = (tmp_path / "tree/seen").read_text()
    assert '"key": "hive-' in seen and "Echoing [key]" in seen
    assert KEY not in seen
    assert not list((tmp_path / "scratch").iterdir())


def test_cached_tokens_cost_less(run):
    def cost(cached):
        with ModelServer([Say("done", input_tokens=10_000, output_tokens=1, cached_tokens=cached)]) as server:
            return run(server, model="gpt-5.4-mini").usage.usd

    assert 0 < cost(9000) < cost(0) / 2


def test_a_spent_budget_kills_an_engine_that_would_go_on_for_ever(run, meter):
    meter.tokens = 1000

    def greedy(seen):
        return Say("pass", input_tokens=10, output_tokens=min(300, seen.body["max_tokens"]))

    with ModelServer(greedy) as server, pytest.raises(Stopped, match="budget is spent"):
        run(server)
    assert len(server.requests) == 4
    assert meter.spent.total_tokens <= 1000


@pytest.mark.parametrize(
    ("fault", "message", "requests"),
    [
        (Status(401, f"Wrong: {KEY}"), "refused the API key. Check MY_KEY", 1),
        (Status(402), "no credit", 1),
        (Status(429, "You exceeded your current quota"), "no credit", 1),
        (Status(429), "still limiting", 6),
        (Status(503), "no usable reply", 6),
        (ErrorInside(), "no usable reply", 6),
    ],
)
def test_a_providers_fault_stops_the_build_and_not_the_attempt(run, fault, message, requests):
    with ModelServer(lambda seen: fault) as server, pytest.raises(ProviderError, match=message) as raised:
        run(server)
    assert len(server.requests) == requests
    assert KEY not in str(raised.value)


def test_an_unreachable_provider_stops_the_build_and_costs_nothing(run, meter):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ProviderError, match="Cannot reach"):
            run(url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    assert meter.spent.total_tokens == 0


def test_faults_that_pass_are_left_to_the_engine(run):
    with ModelServer([*[Status(429)] * 5, "pass", *[Status(500)] * 5, "done"]) as server:
        assert run(server).ok


@pytest.mark.parametrize("fault", [Status(400, "Odd request"), Status(500, "tools param requires --jinja")])
def test_requests_that_the_server_cannot_serve_are_the_engines_failure(run, fault):
    with ModelServer(lambda seen: fault) as server:
        result = run(server)
    assert not result.ok and fault.message in result.failure


def test_the_gateway_serves_only_generation_and_only_to_its_token(run):
    code = "assert [post({}, token='x')[0], post({}, '/files')[0], post([])[0]] == [401, 404, 400]"
    with ModelServer([code, "done"]) as server:
        assert run(server).ok
    assert not server.visits


def test_the_deadline_ends_a_stalled_request_and_charges_for_it(run):
    with ModelServer([Silence()]) as server:
        result = run(server, seconds=2)
    assert not result.ok and "within 2 s" in result.failure
    assert result.usage.input_tokens > 0


def test_an_interrupt_passes_through(run):
    with ModelServer([Silence()]) as server, ThreadPoolExecutor() as pool:
        running = pool.submit(run, server)
        wait_until(lambda: server.requests)
        kill_all()
        assert isinstance(running.exception(), Interrupted)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("sys.exit('It broke.')", "It broke."),
        ("sys.exit(3)", "exit status 3"),
        ("print(json.dumps({'problem': 'No luck.'})); sys.exit(0)", "No luck."),
    ],
)
def test_a_failing_engine_gives_its_reason(run, code, reason):
    with ModelServer([code]) as server:
        result = run(server)
    assert (result.ok, result.failure) == (False, f"mine failed: {reason}")


def test_a_models_name_stays_text_in_a_config_file(run, tmp_path):
    name = 'a", "key": "{token}\\'
    with ModelServer(["os.system('cp ~/.mine/config.json .')", "done"]) as server:
        run(server, model=name)
    assert json.loads((tmp_path / "tree/config.json").read_text())["model"] == name


def test_a_missing_engine_says_how_to_install_it(run):
    result = run(record={"command": ["absent"], "install": "npm install -g absent"})
    assert not result.ok and "`npm install -g absent`" in result.failure


def test_another_wire_format_needs_the_engines_own_key(run, monkeypatch):
    with ModelServer(["done"]) as own:
        record = RECORD | {"provider": {"key_env": "OWN_KEY", "base_url": own.url, "model": "own-model"}}
        assert "Set OWN_KEY" in run(record=record, wire="messages").failure
        monkeypatch.setenv("OWN_KEY", "its-own")
        assert run(record=record, wire="messages").ok
    assert (own.requests[0].headers["Authorization"], own.requests[0].body["model"]) == (
        "Bearer its-own",
        "own-model",
    )


def test_an_engine_without_wires_is_charged_what_it_reports(run, meter, monkeypatch):
    monkeypatch.setenv("OWN_KEY", "its-own-key")
    step = '{"said": "\'$OWN_KEY\'", "used": {"a": {"in": 30, "out": 2}, "b": {"in": 20}}}'
    record = {
        "command": ["sh", "-c", f"echo '{step}'; echo '{step}'"],
        "provider": {"key_env": "OWN_KEY"},
        "result": {"text": "said", "input_tokens": "used.*.in", "output_tokens": "used.*.out"},
    }
    result = run(record=record)
    assert (result.text, result.usage.input_tokens, result.usage.output_tokens) == ("[key]", 100, 4)
    meter.tokens = 104
    with pytest.raises(Stopped):
        run(record=record)


def test_a_prompt_too_long_for_an_argument_goes_by_file(run):
    record = {
        "command": ["sh", "-c", 'set -- $1; [ "$1" = Read ] && wc -c < "$2" || echo "$@"', "-", "{prompt}"]
    }
    assert run(record=record, prompt="Short $(words) {home}").text == "Short $(words) {home}"
    assert run(record=record, prompt="x" * 300_000).text == "300000"


def test_a_result_file_cannot_be_a_link_to_something_private(run, tmp_path):
    (tmp_path / "private").write_text('{"said": "private"}')
    reading = {"result": {"text": "said", "file": "out.json"}}
    assert (
        run(record={"command": ["sh", "-c", """echo '{"said": "hi"}' > ~/out.json"""], **reading}).text
        == "hi"
    )
    linked = run(record={"command": ["/bin/ln", "-s", f"{tmp_path}/private", "{home}/out.json"], **reading})
    assert (linked.ok, linked.text) == (True, "")
