import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.engines.routes import Route, Tally
from hive.models.backend import Counts
from hive.settings.endpoint import Endpoint
from tests.support.server import Say
from tests.support.server_formats import render

SAY = Say("Some 字 words", stop="end", input_tokens=100, output_tokens=7, cached_tokens=60)


def tally_of(data, size=1 << 20):
    tally = Tally()
    for start in range(0, len(data), size):
        tally.feed(data[start : start + size])
    tally.finish()
    return tally


@given(st.sampled_from(["chat", "responses", "messages"]), st.booleans(), st.integers(1, 500), st.booleans())
def test_usage_is_read_however_the_bytes_arrive(wire, streamed, size, crlf):
    body = "".join(render(wire, SAY, "m", streamed)).replace("\n", "\r\n" if crlf else "\n")
    assert tally_of(body.encode(), size).counts() == Counts(100, 7, 60)


def test_geminis_thoughts_count_as_output():
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 7, "thoughtsTokenCount": 30}
    assert tally_of(json.dumps({"usageMetadata": usage}, indent=2).encode()).counts() == Counts(100, 37)


def test_a_stream_that_is_cut_short_leaves_an_estimate():
    tally = tally_of("".join(render("messages", SAY, "m", True)[:-2]).encode())
    assert (tally.counts().input, tally.counts().output) == (100, 0) and tally.written > 0


NAMES = st.sampled_from(["usage", "message", "response", "error", "input_tokens", "prompt_tokens_details"])


@given(
    st.recursive(
        st.none() | st.integers() | st.text(), lambda inner: st.dictionaries(NAMES, inner), max_leaves=6
    )
)
def test_no_reply_can_break_the_count(reply):
    assert tally_of(json.dumps(reply).encode()).counts().input >= 0


@pytest.mark.parametrize(
    ("provider", "wire", "body", "sent"),
    [
        ("custom", "chat", {"max_completion_tokens": 9000, "n": 8}, {"max_tokens": 2000}),
        ("openai", "chat", {"max_tokens": 9000}, {"max_completion_tokens": 2000}),
        ("openai", "responses", {"background": True}, {"max_output_tokens": 2000}),
        (
            "anthropic",
            "messages",
            {"max_tokens": 9000, "thinking": {"budget_tokens": 8000}},
            {"max_tokens": 2000, "thinking": {"budget_tokens": 1999}},
        ),
        (
            "deepseek",
            "chat",
            {"stream": True, "messages": [{"role": "assistant"}]},
            {
                "max_tokens": 2000,
                "stream": True,
                "stream_options": {"include_usage": True},
                "messages": [{"role": "assistant", "reasoning_content": ""}],
            },
        ),
    ],
)
def test_a_request_buys_no_more_than_was_admitted(provider, wire, body, sent):
    route = Route(Endpoint(provider, "chosen"), wire)
    assert route.bounded(body | {"model": "dearer"}, 2000) == sent | {"model": "chosen"}


@pytest.mark.parametrize(
    ("provider", "wire", "path", "url"),
    [
        ("deepseek", "chat", "/v1/chat/completions", "https://api.deepseek.com/chat/completions"),
        ("anthropic", "messages", "/v1/messages?beta=true", "https://api.anthropic.com/v1/messages"),
        ("anthropic", "messages", "/v1/messages/batches", None),
        ("openai", "responses", "/v1/../files/responses", "https://api.openai.com/v1/responses"),
    ],
)
def test_the_engines_path_never_reaches_the_provider(provider, wire, path, url):
    assert Route(Endpoint(provider, "m"), wire).url_for(path) == url
