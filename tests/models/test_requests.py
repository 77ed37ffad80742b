"""What goes out, what is waited for, and what the user is told."""

import json
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest

from hive import progress
from hive.models import prices, transport
from hive.models.activity import watching
from hive.models.backend import Counts
from hive.models.errors import ContextOverflow, ProviderError, Refused
from hive.models.faults import Kind, read_fault
from hive.models.types import Capabilities, Message, ToolCall, ToolSchema
from hive.models.usage import read_counts
from hive.roles.models import _show_activity
from hive.settings.endpoint import Endpoint
from tests.models.support import serving
from tests.support.providers import allowance
from tests.support.server import Raw, Say, Stall, Status

TOOLS = (ToolSchema("read", "Read a file.", {"type": "object"}),)
LOOP = [
    Message("system", "Rules"),
    Message("user", "Go"),
    Message("assistant", tool_calls=(ToolCall("a", "read", "{}"),)),
    Message("tool", "text", tool_call_id="a"),
]
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def quota(name):
    details = [{"violations": [{"quotaId": f"GenerateRequests{name}"}]}, {"retryDelay": "17s"}]
    return [{"error": {"code": 429, "message": QUOTA, "status": "RESOURCE_EXHAUSTED", "details": details}}]


def routed(message, **metadata):
    return {"error": {"message": message, "metadata": metadata}}


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind"),
    [
        (429, quota("PerMinute"), {}, Kind.RATE_LIMIT),
        (429, quota("PerDay"), {}, Kind.CREDIT),
        (400, [{"error": {"message": "API key not valid. Please pass a valid API key."}}], {}, Kind.KEY),
        (503, [{"error": {"message": "The model is overloaded."}}], {}, Kind.OVERLOAD),
        (200, {"error": {"type": "overloaded_error", "message": "Overloaded"}}, {}, Kind.OVERLOAD),
        (
            402,
            routed("Wait", limit_source="openrouter_in_flight_budget"),
            {"retry-after": "3"},
            Kind.RATE_LIMIT,
        ),
        (402, routed("Insufficient credits"), {}, Kind.CREDIT),
        (403, routed("Forbidden", limit_source="openrouter_key_limit"), {}, Kind.CREDIT),
        (403, routed("Your input was flagged", reasons=["violence"]), {}, Kind.REFUSED),
        (403, routed("Blocked by a guardrail"), {}, Kind.FORBIDDEN),
        (400, routed("Provider returned error", raw="prompt is too long"), {}, Kind.OVERFLOW),
        (400, {"error": {"code": "content_filter", "message": "Filtered."}}, {}, Kind.REFUSED),
        (
            400,
            {"error": {"code": "tool_use_failed", "message": "Failed to call a function."}},
            {},
            Kind.OUTAGE,
        ),
    ],
)
def test_an_error_is_read_for_what_it_is(status, body, headers, kind):
    assert read_fault(status, body, headers).kind is kind


def test_geminis_wait_is_in_its_body(pauses):
    with serving([Raw(json.dumps(quota("PerMinute")), code=429), "Hi"], provider="gemini") as rig:
        rig.ask()
    assert pauses == [17]


@pytest.mark.parametrize("streamed", [False, True])
def test_an_error_inside_a_choice_is_shown_with_its_cause(streamed):
    error = {"code": 400} | routed("Provider returned error", raw="No such file")["error"]
    body = json.dumps({"choices": [{"error": error, "finish_reason": "error"}]})
    answer = Raw(f"data: {body}\n\n", "text/event-stream") if streamed else Raw(body)
    with serving([answer]) as rig, pytest.raises(ProviderError, match="No such file"):
        rig.ask()


def test_a_filter_is_called_a_refusal():
    with (
        serving([Status(400, fields={"code": "content_filter"})]) as rig,
        pytest.raises(Refused, match="refused"),
    ):
        rig.ask()


@pytest.mark.parametrize(
    ("words", "context"),
    [
        ("However, the model is loaded with context length of only 7866 tokens", 7866),
        (
            "The number of tokens to keep is greater than the context length (n_keep: 10247 >= n_ctx: 4096)",
            4096,
        ),
        ("Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)", 7424),
        ("Context size has been exceeded", None),
        (
            "The input token count (2845475) exceeds the maximum number of tokens allowed (1048576).",
            1_048_576,
        ),
    ],
)
def test_more_words_for_overflow(words, context):
    with (
        serving([Raw(json.dumps({"error": words}), code=400)]) as rig,
        pytest.raises(ContextOverflow) as caught,
    ):
        rig.ask()
    assert caught.value.context_tokens == context


@pytest.mark.parametrize(
    "refusal",
    [
        Status(
            413, "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 64020"
        ),
        Status(402, "This request requires more credits, or fewer max_tokens. You can only afford 8000."),
        Status(400, "The maximum tokens you requested exceeds the model limit of 8000"),
        Status(
            400,
            "This model's maximum context length is 8000 tokens (20 in the messages, 64000 in the completion)",
        ),
    ],
)
def test_a_cap_that_is_too_large_for_the_server_is_lowered(refusal):
    with serving(lambda seen: refusal if allowance(seen) > 8000 else "Hi", model="gpt-oss-120b") as rig:
        rig.ask(max_tokens=16_000)
    assert allowance(rig.seen[0]) == 64_000 and 7900 < allowance(rig.seen[1]) <= 8000


def test_a_model_that_is_seen_to_reason_has_room_from_then_on():
    with serving([Say("Hi", reasoning="hmm"), "Hi"]) as rig:
        rig.ask(max_tokens=1000), rig.ask(max_tokens=1000)
    assert list(map(allowance, rig.seen)) == [1000, 49_000]


def test_an_overload_is_waited_out_for_minutes(pauses):
    with (
        serving(lambda seen: Status(529), seconds=900) as rig,
        pytest.raises(ProviderError, match="still overloaded"),
    ):
        rig.ask()
    assert 300 < sum(pauses) < 900 and "is overloaded. Waiting" in rig.notices[0]


def test_a_model_may_think_past_the_deadline_while_it_shows_that_it_does():
    with serving([Say("Hi", reasoning="hmm " * 30)], seconds=0.9, server={"pace": 0.09}) as rig:
        rig.model.price(1, 1), rig.model.capabilities()
        assert rig.ask().message.content == "Hi"


def test_silence_in_a_reply_has_its_own_limit(wire):
    with serving([Stall(), "Whole."], wire=wire, seconds=10**6, silence=0.1) as rig:
        assert rig.ask().message.content == "Whole."
    assert "stalled" in rig.notices[0]


def test_thinking_and_writing_are_shown(wire):
    shown = []
    with (
        serving([Say("Some words", reasoning="hmm")], wire=wire) as rig,
        progress.listening(shown.append),
        watching(lambda *activity: _show_activity("coder", "T1", *activity)),
    ):
        rig.ask()
    doing = dict.fromkeys((each.task, each.summary.partition(" (")[0]) for each in shown)
    assert list(doing) == [("T1", "coder is thinking"), ("T1", "coder is writing")]


@pytest.mark.parametrize(
    ("provider", "wire", "effort", "sent"),
    [
        ("gemini", "chat", "low", {"reasoning_effort": "low"}),
        ("deepseek", "chat", "none", {"thinking": {"type": "disabled"}}),
        ("openrouter", "chat", "high", {"reasoning": {"effort": "high"}}),
        ("openai", "responses", "xhigh", {"reasoning": {"effort": "xhigh"}}),
        (
            "anthropic",
            "messages",
            "max",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}},
        ),
    ],
)
def test_effort_in_each_providers_words(provider, wire, effort, sent):
    with serving(["Hi"], provider=provider, wire=wire, reasoning_effort=effort) as rig:
        rig.ask()
    assert rig.seen[0].body.items() >= sent.items()


@pytest.mark.parametrize(
    ("field", "refusal", "told"),
    [
        ("tools", "This model does not support tools", "takes no tools"),
        ("temperature", "Unsupported value: 'temperature'", "takes no temperature"),
        ("response_format", "response_format is unavailable", "takes no schema"),
        ("reasoning_effort", "`reasoning_effort` is not supported with this model", "effort high"),
        ("stream", "Your organization must be verified to stream this model.", "does not stream"),
        ("prompt_cache_key", "Unrecognized request argument: prompt_cache_key", "cache marks"),
    ],
)
def test_whatever_is_dropped_is_told_once(field, refusal, told):
    settings = {"provider": "openai", "reasoning_effort": "high", "temperature": 0.5}
    with serving(lambda seen: Status(400, refusal) if field in seen.body else "Hi", **settings) as rig:
        for _ in range(2):
            rig.ask(tools=TOOLS, schema={"type": "object"})
    (notice,) = rig.notices
    assert told in notice and len(rig.seen) == 3


def test_a_temperature_that_would_be_ignored_is_told():
    with serving(["Hi"], wire="messages", temperature=0.5) as rig:
        rig.ask()
    assert "takes no temperature" in rig.notices[0]


def test_refused_thinking_is_lost_only_where_it_was_refused():
    def thought(signature):
        blocks = [
            {"type": "thinking", "thinking": "hmm", "signature": signature},
            {"type": "text", "text": "So"},
        ]
        return [
            Message("user", "Go"),
            Message("assistant", "So", native={"messages": blocks}),
            Message("user", "On"),
        ]

    def answer(seen):
        return Status(400, "Invalid `signature` in `thinking` block") if b"stale" in seen.raw else "Hi"

    with serving(answer, wire="messages") as rig:
        rig.ask(thought("stale")), rig.ask(thought("stale")), rig.ask(thought("sound"))
    assert len(rig.seen) == 4 and b"sound" in rig.seen[-1].raw
    assert ["refused earlier thinking" in notice for notice in rig.notices] == [True]


def test_history_is_made_fit_for_gemini_and_mistral():
    with serving(["Hi"], provider="gemini") as gemini, serving(["Hi"], model="devstral") as mistral:
        gemini.ask(LOOP), mistral.ask([*LOOP, Message("user", "Hurry")])
    assert b"skip_thought_signature_validator" in gemini.seen[0].raw
    assert [turn["role"] for turn in mistral.seen[0].turns[-3:]] == ["tool", "assistant", "user"]


def test_claude_on_openrouter_is_marked_for_the_cache():
    with serving(["Hi"], provider="openrouter", model="anthropic/claude-sonnet-5.6") as rig:
        rig.ask(LOOP, tools=TOOLS)
    assert ["cache_control" in json.dumps(turn) for turn in rig.seen[0].turns] == [True, False, False, True]


def test_openai_gets_one_cache_key_for_requests_that_begin_alike():
    with serving(["Hi"] * 2, provider="openai", wire="responses", model="gpt-6.1-terra") as rig:
        rig.ask(LOOP), rig.ask([LOOP[0], Message("user", "Other")])
    assert rig.seen[0].body["prompt_cache_key"] == rig.seen[1].body["prompt_cache_key"]
    assert "prompt_cache_breakpoint" in rig.seen[0].turns[0]["content"][0]


@pytest.mark.parametrize(
    ("usage", "output"),
    [
        ({"total_tokens": 22_786}, 20_286),
        ({"completion_tokens_details": {"reasoning_tokens": 20_000}}, 20_286),
        ({"completion_tokens_details": {"reasoning_tokens": 200}, "total_tokens": 2986}, 486),
        ({"completion_tokens_details": {"reasoning_tokens": 200}, "total_tokens": 2786}, 286),
        ({"total_tokens": None, "cost": float("nan")}, 286),
    ],
)
def test_reasoning_is_counted_once_wherever_it_is_reported(usage, output):
    assert read_counts({"prompt_tokens": 2500, "completion_tokens": 286} | usage) == Counts(2500, output)


def test_cache_writes_are_billed_and_reserved_for():
    endpoint = Endpoint("openai", "gpt-6.1-terra")
    counts = read_counts({"input_tokens": 1000, "input_tokens_details": {"cache_write_tokens": 1000}})
    billed = prices.usage(endpoint, counts).usd
    assert billed == pytest.approx(1.25 * prices.dollars(endpoint, Counts(1000)))
    assert prices.worst_case(endpoint, 1000, 0) == billed


def test_ollamas_cloud_and_lm_studio_tell_their_context():
    cloud = {
        "/v1/models": {"data": [{"id": "mock:cloud", "owned_by": "library"}]},
        "/api/show": {"capabilities": ["tools"], "model_info": {"mock.context_length": 262_144}},
    }
    studio = {
        "/v1/models": {"data": [{"id": "mock:cloud", "owned_by": "organization_owner"}]},
        "/api/v0/models": {"data": [{"id": "mock:cloud", "loaded_context_length": 8192}]},
    }
    for pages, context in ((cloud, 262_144), (studio, 8192)):
        with serving([], model="mock:cloud", server={"pages": pages}) as rig:
            assert rig.model.capabilities() == Capabilities(context)


def test_the_users_headers_are_sent_and_never_shown(wire):
    headers = (("anthropic-workspace-id", "wrkspc_0123456789"),)
    with (
        serving([Status(400, "No wrkspc_0123456789")], wire=wire, headers=headers) as rig,
        pytest.raises(ProviderError) as caught,
    ):
        rig.ask()
    assert rig.seen[0].headers["anthropic-workspace-id"] == "wrkspc_0123456789"
    assert "wrkspc" not in str(caught.value)


@contextmanager
def socks_proxy():
    """Its URL, and the ports on this machine that it was asked for."""
    ports = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(16)
            self.request.sendall(b"\x05\x00")
            ports.append(int.from_bytes(self.request.recv(300)[-2:]))
            with socket.create_connection(("127.0.0.1", ports[-1])) as server:
                self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
                threading.Thread(target=pump, args=(self.request, server), daemon=True).start()
                pump(server, self.request)

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield f"socks5://127.0.0.1:{proxy.server_address[1]}", ports
        proxy.shutdown()


def test_a_proxy_from_the_settings_or_the_environment(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False), monkeypatch.delenv(name.upper(), raising=False)
    with socks_proxy() as (url, ports), serving(["Hi"], proxy=url) as named, serving(["Hi"] * 2) as plain:
        named.ask()
        monkeypatch.setenv("all_proxy", url)
        plain.ask()
        assert len(ports) == 1, "a server on this machine is reached directly"
        monkeypatch.setattr(transport, "is_local", lambda endpoint: False)
        plain.ask()
        assert len(ports) == 2
        monkeypatch.setenv("all_proxy", "socks4://me:hunter2@127.0.0.1:9")
        with pytest.raises(ProviderError, match="socks5://") as caught:
            plain.ask()
    assert "hunter2" not in str(caught.value)
