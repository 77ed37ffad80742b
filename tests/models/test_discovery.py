import pytest

from hive.models.errors import ContextOverflow
from hive.models.types import Capabilities
from tests.models.support import serving


def listing(**entry):
    return {"/v1/models": {"data": [{"id": "mock"} | entry]}}


def ollama(parameters, abilities, running, settings=""):
    return listing(id="mock:latest", owned_by="library") | {
        "/api/ps": {"models": [{"name": "mock:latest", "context_length": running}] if running else []},
        "/api/show": {
            "capabilities": abilities,
            "parameters": settings,
            "model_info": {"general.parameter_count": parameters, "llama.context_length": 131_072},
        },
    }


def llama_cpp(parameters, tools):
    return listing(
        id="any.gguf", owned_by="llamacpp", meta={"n_params": parameters, "n_ctx_train": 131_072}
    ) | {
        "/props": {
            "default_generation_settings": {"n_ctx": 2048},
            "chat_template_caps": {"supports_tool_calls": tools},
        }
    }


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        (ollama(8e9, ["tools"], 16_384), Capabilities(16_384, True, False)),
        (ollama(8e9, ["completion"], None), Capabilities(4096, False, False)),
        (ollama(3e9, ["tools"], None, "num_ctx    8192"), Capabilities(8192, False, True)),
        (llama_cpp(7e9, True), Capabilities(2048, True, False)),
        (llama_cpp(7e9, False), Capabilities(2048, False, False)),
        (
            listing(owned_by="vllm", max_model_len=9000, root="Qwen/Qwen2.5-1.5B"),
            Capabilities(9000, False, True),
        ),
        (
            listing(owned_by="vllm", max_model_len=9000, root="Qwen/Qwen3-30B-A3B"),
            Capabilities(9000, True, False),
        ),
        (listing(max_model_len="lots"), Capabilities()),
        ({"/v1/models": None}, Capabilities()),
        ({"/v1/models": ["odd"]}, Capabilities()),
    ],
)
def test_a_server_is_asked_what_it_serves(pages, expected):
    with serving([], server={"pages": pages}) as rig:
        assert rig.model.capabilities() == expected


def test_an_unknown_server_is_asked_once_and_a_provider_never():
    with serving([]) as unknown, serving([], provider="deepseek", model="deepseek-v4-pro") as hosted:
        assert unknown.model.capabilities() == unknown.model.capabilities() == Capabilities()
        assert hosted.model.capabilities().context_tokens > 128_000
    assert (unknown.server.visits, hosted.server.visits) == (["/v1/models"], [])


def test_settings_outrank_discovery():
    with serving([], server={"pages": llama_cpp(1e9, False)}, context_tokens=5000, tool_calls=True) as rig:
        assert rig.model.capabilities() == Capabilities(5000, True, True)


def test_the_allowance_is_fitted_to_a_small_context():
    with serving(["Hi"], server={"context_tokens": 2000}) as rig:
        assert rig.model.capabilities().context_tokens == 2000
        rig.ask("word " * 800)
        with pytest.raises(ContextOverflow):
            rig.ask("word " * 8000)
    assert 256 < rig.seen[0].body["max_tokens"] <= 1000
