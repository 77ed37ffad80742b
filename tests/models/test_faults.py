import asyncio
import socket
import time
from email.utils import formatdate

import pytest

from hive.errors import Stopped
from hive.models import connect, watchdog
from hive.models.errors import ContextOverflow, ProviderError
from hive.models.types import Message, ToolCall, ToolSchema
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings
from tests.models.support import KEY, request, serving
from tests.support.server import Blank, Cut, ErrorInside, Hangup, KeepAlives, Raw, Say, Silence, Stall, Status

TOOLS = (ToolSchema("read", "Read a file.", {"type": "object"}),)


def test_a_rate_limit_is_waited_out(wire, pauses):
    later = formatdate(time.time() + 30, usegmt=True)
    limits = [{"Retry-After": "7"}, {"retry-after-ms": "1500"}, {"Retry-After": later}]
    with serving([*(Status(429, headers=headers) for headers in limits), "Hi"], wire=wire) as rig:
        assert rig.ask().message.content == "Hi"
    assert pauses[:2] == [7, 1.5] and 10 < pauses[2] <= 30
    assert "Waiting 7 s" in rig.notices[0]
    assert [(usage.total_tokens, wasted) for usage, wasted in rig.meter.settled[:3]] == [(0, True)] * 3


def test_a_wait_past_the_deadline_is_not_begun(pauses):
    with (
        serving([Status(429, headers={"Retry-After": "9999"})]) as rig,
        pytest.raises(ProviderError, match="limiting"),
    ):
        rig.ask()
    assert pauses == []


@pytest.mark.parametrize(
    "fault",
    [
        Status(529),
        ErrorInside(),
        Blank(),
        KeepAlives(),
        Cut(),
        Hangup(),
        Raw("<html>", "text/html"),
        Raw("[1]"),
    ],
    ids=lambda fault: type(fault).__name__,
)
def test_a_passing_fault_is_retried(serve, fault):
    with serve([fault, "The whole reply."]) as rig:
        assert rig.ask().message.content == "The whole reply."
    assert [wasted for _, wasted in rig.meter.settled] == [True, False]
    assert not rig.shown or "".join(rig.shown).splitlines()[-1] == "The whole reply."


@pytest.mark.parametrize(
    ("fault", "words", "tries"),
    [
        (Status(401, f"Incorrect key: {KEY}"), "refused the API key. Check MY_KEY", 1),
        (Status(402, "Insufficient Balance"), "no credit", 1),
        (Status(429, "Over quota", fields={"code": "insufficient_quota"}), "no credit", 1),
        (Status(400, "Your credit balance is too low"), "no credit", 1),
        (ErrorInside("Add funds", 402), "no credit", 1),
        (Status(404, "model 'mock' not found"), "does not serve the model mock", 1),
        (Status(400, "Bad \x1b[31mrequest"), r"rejected the request.*Bad request", 1),
        (Status(503, "Down for repair"), "no usable reply in 6 tries.*Down for repair", 6),
        (Blank(), "empty replies in 3 tries", 3),
    ],
)
def test_a_lasting_fault_gives_one_clear_message(wire, fault, words, tries):
    with serving([fault] * tries, wire=wire) as rig, pytest.raises(ProviderError, match=words) as caught:
        rig.ask()
    assert len(rig.seen) == tries
    assert KEY not in str(caught.value) and "\n" not in str(caught.value)


def test_a_refused_connection_is_given_up_soon(wire, pauses):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = connect(
            Endpoint("custom", "m", f"http://127.0.0.1:{closed.getsockname()[1]}/v1", wire), Settings()
        )
        assert model.capabilities().tool_calls
        with pytest.raises(ProviderError, match=r"Cannot reach http://127\.0\.0\.1"):
            asyncio.run(model.generate(request()))
    assert sum(pauses) < 2


def test_a_key_that_cannot_be_a_header_is_not_sent_or_shown():
    with (
        serving([], api_key="sk-first\nsecond") as rig,
        pytest.raises(ProviderError, match="MY_KEY") as caught,
    ):
        rig.ask()
    assert "sk-first" not in str(caught.value)


def test_a_redirect_is_not_followed(wire):
    with serving([]) as other:
        moved = Status(307, headers={"Location": f"{other.server.url}/messages"})
        with serving([moved], wire=wire) as rig, pytest.raises(ProviderError, match="307"):
            rig.ask()


def test_a_trickling_reply_leaves_room_for_a_retry(serve):
    with serve([Stall(), "Whole."], seconds=1.5) as rig:
        assert rig.ask().message.content == "Whole."
    stalled, wasted = rig.meter.settled[0]
    assert wasted and stalled.input_tokens > 0


def test_a_begun_body_has_its_own_limit(monkeypatch):
    monkeypatch.setattr(watchdog, "BODY_SECONDS", 0.1)
    with serving([Stall(trickle=False), "Whole."], streamed=False, seconds=10**6) as rig:
        assert rig.ask().message.content == "Whole."


def test_the_deadline_ends_a_request_that_is_never_answered():
    with serving(lambda seen: Silence(), seconds=0.5) as rig, pytest.raises(ProviderError, match="in time"):
        rig.ask()


def test_an_endless_response_is_dropped(monkeypatch):
    monkeypatch.setattr(watchdog, "RESPONSE_BYTES", 1000)
    with serving(lambda seen: "x" * 2000) as rig, pytest.raises(ProviderError, match="larger than"):
        rig.ask()


def test_a_cancelled_try_is_settled(wire):
    async def cancel_in_flight(rig):
        asking = asyncio.create_task(rig.model.generate(request()))
        while not rig.seen:
            await asyncio.sleep(0.01)
        asking.cancel()
        await asking

    with serving([Silence()], wire=wire) as rig, pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_in_flight(rig))
    ((usage, wasted),) = rig.meter.settled
    assert wasted and usage.input_tokens > 0


def test_the_meter_stands_before_every_try():
    async def spent(request):
        raise Stopped("The budget is spent.")

    def answer(seen):
        rig.meter.admit = spent
        return Status(500)

    with serving(answer) as rig, pytest.raises(Stopped, match="budget"):
        rig.meter.max_tokens = 50
        rig.ask()
    assert [seen.body["max_tokens"] for seen in rig.seen] == [50]


@pytest.mark.parametrize(
    ("fault", "context"),
    [
        (Status(400, "Too long", fields={"code": "context_length_exceeded"}), None),
        (Status(400, "Your input exceeds the context window of this model."), None),
        (Status(400, "prompt is too long: 90000 tokens > 64000 maximum"), 64_000),
        (Status(400, "This model's maximum context length is 8192 tokens. You sent 9000."), 8192),
        (Status(500, "Too long", fields={"type": "exceed_context_size_error", "n_ctx": 4096}), 4096),
        (Status(413), None),
    ],
)
def test_overflow_goes_back_to_the_caller(wire, fault, context):
    with serving([fault], wire=wire) as rig:
        with pytest.raises(ContextOverflow) as caught:
            rig.ask()
        assert caught.value.context_tokens == context
        assert rig.model.capabilities().context_tokens == (context or 128_000)


def test_silent_truncation_is_told_once_and_remembered():
    with serving(lambda seen: Say("Hi", input_tokens=2048)) as rig:
        rig.ask("some words " * 3000)
        rig.ask("some words " * 3000)
        assert rig.model.capabilities().context_tokens == 2048
    (notice,) = rig.notices
    assert "OLLAMA_CONTEXT_LENGTH" in notice


@pytest.mark.parametrize("reported", [None, 10, 6000])
def test_a_frugal_or_careless_count_is_not_taken_for_truncation(reported):
    with serving([Say("Hi", input_tokens=reported)]) as rig:
        rig.ask("some words " * 3000)
    assert rig.notices == []


def test_reasoning_that_eats_the_allowance_gets_more_room(serve):
    with serve([Say(reasoning="hmm", stop="length"), "First.", "Second."]) as rig:
        assert [rig.ask(max_tokens=1000).message.content for _ in range(2)] == ["First.", "Second."]
    assert [seen.body.get("max_tokens") or seen.body["max_output_tokens"] for seen in rig.seen] == [
        1000,
        49_000,
        49_000,
    ]
    assert rig.meter.settled[0][0].output_tokens > 0


def test_endless_reasoning_is_named():
    with (
        serving([Say(reasoning="hmm", stop="length")] * 3) as rig,
        pytest.raises(ProviderError, match="reasoning"),
    ):
        rig.ask()


def test_a_model_may_have_nothing_to_add_after_its_tools():
    with serving([Blank(), Blank()]) as rig:
        assert rig.ask([Message("tool", "Written.", tool_call_id="a")]).stop == "end"


@pytest.mark.parametrize(
    ("wire", "stop"),
    [
        ("chat", "insufficient_system_resource"),
        ("chat", "aborted"),
        ("messages", "schema_enforcement_failed"),
    ],
)
def test_a_reply_that_the_provider_gave_up_on_is_discarded(wire, stop):
    with serving([Say("Half", [("read", {})], stop=stop), "Whole."], wire=wire) as rig:
        assert rig.ask().message == Message("assistant", "Whole.")


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("tools", Status(400, "library/smollm2:latest does not support tools")),
        ("tools", Status(500, "tools param requires --jinja flag")),
        ("tools", Status(404, "No endpoints found that support tool use.")),
        ("response_format", Status(400, "This response_format type is unavailable now")),
        (
            "temperature",
            Status(400, "Unsupported parameter: 'temperature' is not supported with this model."),
        ),
        (
            "max_tokens",
            Status(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."),
        ),
    ],
)
def test_a_refused_feature_is_dropped_for_good(field, refusal):
    fields = {"tools": TOOLS} if field == "tools" else {"schema": {"type": "object"}, "temperature": 0}
    with serving(lambda seen: refusal if field in seen.body else "Hi") as rig:
        rig.ask(**fields)
        rig.ask(**fields)
        assert rig.model.capabilities().tool_calls == (field != "tools")
    assert [field in seen.body for seen in rig.seen] == [True, False, False]


def test_a_refusal_that_stays_ends_the_request():
    with (
        serving([Status(400, "Bad temperature")] * 2) as rig,
        pytest.raises(ProviderError, match="Bad temperature"),
    ):
        rig.ask(temperature=1)


def test_an_output_limit_is_learned():
    with serving(
        [Status(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"), "Hi"]
    ) as rig:
        rig.ask(max_tokens=16_000)
    assert rig.seen[1].body["max_tokens"] == 8192


def test_without_tools_their_history_becomes_text():
    history = [
        Message("assistant", tool_calls=(ToolCall("a", "read", "{}"),)),
        Message("tool", "42", tool_call_id="a"),
    ]
    with serving(["Hi"], tool_calls=False) as rig:
        rig.ask(history, tools=TOOLS)
    seen = rig.seen[0]
    assert seen.tool_names == seen.tool_results == [] and "read" in seen.text and "42" in seen.text
