import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hive.models.types import Message, ToolCall, ToolSchema
from tests.models.support import KEY, serving
from tests.support.server import Raw, Say

TOOLS = (ToolSchema("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}}),)
SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string", "minLength": 1}, "note": {"type": "string"}},
    "required": ["name"],
}


def test_text_and_usage_come_back(serve):
    with serve([Say("你好, dear world", input_tokens=100, output_tokens=7, cached_tokens=40)]) as rig:
        reply = rig.ask(
            [Message("system", "Be brief."), Message("user", "Hi")], headers={"X-Hive-Role": "coder"}
        )
    assert (reply.message.content, reply.stop) == ("你好, dear world", "end")
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.cached_tokens) == (100, 7, 40)
    assert rig.meter.settled == [(reply.usage, False)]
    (seen,) = rig.seen
    assert (seen.role, seen.text) == ("coder", "Be brief.\nHi")
    assert "".join(rig.shown) == reply.message.content and seen.body["stream"]
    assert KEY in seen.headers["x-api-key" if seen.wire == "messages" else "authorization"]


def test_a_tool_loop_returns_reasoning_and_results(serve):
    calls = [("read", {"path": "a.py"}), ("read", {"path": "b.py"})]
    with serve([Say("Looking.", calls, reasoning="private thoughts"), "Done."]) as rig:
        first = rig.ask(tools=TOOLS)
        results = [
            Message("tool", f"text of {call.id}", tool_call_id=call.id) for call in first.message.tool_calls
        ]
        rig.ask([Message("user", "Hello"), first.message, *results], tools=TOOLS)
    assert (first.stop, first.message.content) == ("tool_calls", "Looking.")
    assert [(call.name, json.loads(call.arguments)) for call in first.message.tool_calls] == calls
    assert rig.seen[1].tool_names == ["read"]
    assert rig.seen[1].tool_results == ["text of call_1_0", "text of call_1_1"]
    assert "private thoughts" in json.dumps(rig.seen[1].body)
    assert "tool_choice" not in rig.seen[1].body


@pytest.mark.parametrize("stop", ["length", "refusal"])
def test_the_stop_reason_is_kept(serve, stop):
    with serve([Say('{"verdict": "pass"', stop=stop)]) as rig:
        assert rig.ask().stop == stop


def test_calls_are_passed_on_though_no_tool_was_offered_and_missing_usage_is_estimated(serve):
    with serve([Say(calls=[("file_write", {"path": "a"})], usage=False)]) as rig:
        reply = rig.ask("word " * 400)
    assert reply.message.tool_calls[0].name == "file_write"
    assert reply.usage.input_tokens >= 400 and reply.usage.output_tokens > 0


def test_one_model_serves_many_threads_and_loops(wire):
    with serving(lambda seen: seen.text, wire=wire) as rig, ThreadPoolExecutor(4) as pool:
        prompts = [f"prompt {number}" for number in range(12)]
        assert [reply.message.content for reply in pool.map(rig.ask, prompts)] == prompts


def test_odd_text_stays_text(wire):
    with serving(["half \ud83d"], wire=wire) as rig:
        reply = rig.ask("half \udc80", headers={"X-Hive-Task": "任务\r\nX-Other: 1"})
    assert reply.message.content == rig.seen[0].text == "half ?"
    assert rig.seen[0].task.isascii() and "X-Other" not in rig.seen[0].headers


def test_a_custom_server_gets_nothing_from_the_environment(wire, monkeypatch):
    for (
        name
    ) in "OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN".split():  # noqa: SIM905
        monkeypatch.setenv(name, "secret")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway-Key: secret")
    with serving(["Hi"], wire=wire, api_key=None) as rig:
        rig.ask()
    headers = rig.seen[0].headers
    assert "secret" not in str(headers)
    assert "authorization" not in headers and "x-api-key" not in headers


def test_malformed_arguments_reach_the_caller_but_not_the_server():
    with serving([Say(calls=[("read", '{"path": ')]), "Sorry."]) as rig:
        message = rig.ask().message
        rig.ask([message, Message("tool", "Not JSON", tool_call_id=message.tool_calls[0].id)])
    assert message.tool_calls[0].arguments == '{"path": '
    assert rig.seen[1].turns[0]["tool_calls"][0]["function"]["arguments"] == "{}"


def test_reasoning_inside_the_content_is_taken_out():
    with serving(['<think>Perhaps {"a": 1}.</think>\n{"a": 2}']) as rig:
        assert rig.ask().message.content == '{"a": 2}'


@pytest.mark.parametrize("wire", ["chat", "responses"])
def test_openai_gets_a_strict_schema_and_the_caller_gets_no_nulls(wire):
    with serving(['{"name": "x", "note": null}'], provider="openai", wire=wire) as rig:
        assert json.loads(rig.ask(schema=SCHEMA, max_tokens=99).message.content) == {"name": "x"}
    body = rig.seen[0].body
    sent = body["response_format"]["json_schema"] if wire == "chat" else body["text"]["format"]
    assert sent["strict"] and sent["schema"]["required"] == ["name", "note"]
    assert body["max_completion_tokens" if wire == "chat" else "max_output_tokens"] == 99
    assert wire == "chat" or body["store"] is False


def test_deepseek_gets_json_mode_and_reasoning_on_every_turn():
    history = [Message("user", "Hi"), Message("assistant", "Hello"), Message("user", "Go")]
    with serving(["{}"], provider="deepseek") as rig:
        rig.ask(history, schema=SCHEMA, max_tokens=99)
    seen = rig.seen[0]
    assert seen.body["response_format"] == {"type": "json_object"} and "json" in seen.text
    assert seen.body["max_tokens"] == 99
    assert seen.turns[2]["reasoning_content"] == ""


def test_openrouter_gets_its_reasoning_details_back():
    details = [{"type": "reasoning.encrypted", "data": "abc"}]
    body = {
        "choices": [{"message": {"content": "Hi", "reasoning_details": details}, "finish_reason": "stop"}]
    }
    with serving([Raw(json.dumps(body)), "Bye"], provider="openrouter") as rig:
        rig.ask([rig.ask().message, Message("user", "Go")])
    assert rig.seen[1].turns[0]["reasoning_details"] == details


def test_a_local_server_gets_the_plain_schema_unless_it_would_bar_tools():
    with serving(["{}", "{}"]) as rig:
        rig.ask(schema=SCHEMA)
        rig.ask(schema=SCHEMA, tools=TOOLS)
    assert rig.seen[0].body["response_format"]["json_schema"]["schema"] == SCHEMA
    assert "response_format" not in rig.seen[1].body


def test_anthropic_gets_a_closed_schema_cache_marks_and_no_temperature():
    history = [
        Message("system", "Rules"),
        Message("user", "Go"),
        Message("assistant", tool_calls=(ToolCall("a", "read", "{}"), ToolCall("b", "read", "{}"))),
        Message("tool", "one", tool_call_id="a"),
        Message("tool", "no such file", tool_call_id="b", is_error=True),
    ]
    with serving(["{}"], provider="anthropic", wire="messages") as rig:
        rig.ask(history, schema=SCHEMA, tools=TOOLS, temperature=0.2, max_tokens=30_000)
    body = rig.seen[0].body
    assert "temperature" not in body
    assert body["output_config"]["format"]["schema"]["additionalProperties"] is False
    assert [turn["role"] for turn in body["messages"]] == ["user", "assistant", "user"]
    last = body["messages"][-1]["content"][-1]
    assert last["is_error"] and "cache_control" in last and "cache_control" in body["system"][-1]


def test_deepseek_cache_hits_are_priced_as_such():
    def reply(hits):
        usage = {"prompt_tokens": 10_000, "completion_tokens": 10, "prompt_cache_hit_tokens": hits}
        return Raw(json.dumps({"choices": [{"message": {"content": "Hi"}}], "usage": usage}))

    with serving([reply(0), reply(9000)], provider="deepseek", model="deepseek-v4-pro") as rig:
        cold, warm = rig.ask().usage, rig.ask().usage
    assert cold.usd == pytest.approx(rig.model.price(10_000, 10))
    assert 0 < warm.usd < cold.usd / 2 and (warm.cached_tokens, warm.unpriced_tokens) == (9000, 0)


@pytest.mark.parametrize(
    ("provider", "model", "priced"),
    [
        ("custom", "gpt-4o", True),
        ("custom", "smollm2", False),
        ("custom", "deepseek-r1:7b", False),
        ("anthropic", "claude-haiku-4-5", True),
        ("anthropic", "unheard-of", False),
        ("openrouter", "deepseek/deepseek-v4-pro", True),
    ],
)
def test_an_unpriced_model_is_said_to_be_so(provider, model, priced):
    with serving(["Hi"], provider=provider, model=model) as rig:
        usage = rig.ask().usage
    assert (rig.model.price(1000, 1000) is not None) == (usage.usd > 0) == priced
    assert usage.unpriced_tokens == (0 if priced else usage.total_tokens)
