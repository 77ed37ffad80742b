import asyncio
import subprocess
import sys

import pytest

from hive.models.anthropic import Anthropic
from hive.models.openai import Compatible, DeepSeek, OpenAI, OpenRouter
from hive.models.scripted import ScriptedModel, call, calls
from tests.models.support import request
from tests.support.server import ModelServer


@pytest.mark.parametrize(
    ("preset", "wire"),
    [(Anthropic, "messages"), (OpenAI, "responses"), (DeepSeek, "chat"), (OpenRouter, "chat")],
)
def test_a_preset_takes_its_key_and_address_from_the_environment(preset, wire, monkeypatch):
    assert not preset.lite().available
    assert all(tier().price(1000, 1000) for tier in (preset.lite, preset.standard, preset.pro))
    with ModelServer(["Hi"]) as server:
        monkeypatch.setenv(f"{preset.__name__.upper()}_API_KEY", "from-environment")
        monkeypatch.setenv(f"{preset.__name__.upper()}_BASE_URL", server.url)
        model = preset.lite()
        tool = {"name": "read", "description": "Read.", "parameters": {"type": "object"}}
        reply = asyncio.run(model.generate_with_metadata([{"role": "user", "content": "Hello"}], [tool]))
    (seen,) = server.requests
    assert model.available and reply.message.content == "Hi"
    assert (seen.wire, seen.body["model"], seen.tool_names) == (wire, model.name, ["read"])
    assert "from-environment" in str(seen.headers) and "from-environment" not in repr(model)


def test_a_compatible_server_needs_no_key():
    with ModelServer(["Hi"]) as server:
        model = Compatible("local", server.url)
        assert model.available and asyncio.run(model.generate(request())).message.content == "Hi"


def test_making_a_model_imports_no_sdk():
    code = "import sys; from hive.models.anthropic import Anthropic; Anthropic.lite(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"anthropic", "openai", "httpx2", "genai_prices", "mistralrs"} & set(loaded.split())


def test_the_scripted_model_is_strict():
    model = ScriptedModel([calls(call("read", name="a"), call("read", name="b")), " All done. "])
    first = asyncio.run(model.generate(request("Go")))
    assert first.stop == "tool_calls"
    assert [(each.id, each.arguments) for each in first.message.tool_calls] == [
        ("call_1", '{"name": "a"}'),
        ("call_2", '{"name": "b"}'),
    ]
    with pytest.raises(AssertionError, match="2 replies, but got 1"):
        model.assert_exhausted()
    shown = []
    asyncio.run(model.generate(request(), shown.append))
    assert "".join(shown) == " All done. " and model.requests[0] == request("Go")
    model.assert_exhausted()
    with pytest.raises(AssertionError, match="Request 3 has no scripted reply"):
        asyncio.run(model.generate(request()))
