import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hive.errors import UsageError
from hive.models import connect, embedded, quantise
from hive.models.errors import ContextOverflow, ProviderError
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings
from tests.models.support import request

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def ask(model, *prompt, **fields):
    return asyncio.run(connect(Endpoint("embedded", model), Settings()).generate(request(*prompt, **fields)))


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    for use in (ask, embedded.pending_download):
        with pytest.raises(UsageError, match=r"install.*\[embedded\]"):
            use(TINY)


def test_a_folder_without_a_whole_model_is_refused(tmp_path):
    pytest.importorskip("mistralrs")
    with pytest.raises(UsageError, match="does not hold a model"):
        embedded.pending_download(str(tmp_path))


def test_damaged_weights_give_a_message_and_leave_nothing(tmp_path, hermes_home):
    pytest.importorskip("mistralrs")
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        (tmp_path / name).write_text("{}")
    assert embedded.pending_download(str(tmp_path)) == 0
    with pytest.raises(ProviderError, match="did not load"):
        ask(str(tmp_path))
    assert list((hermes_home / "hive/cache/models").iterdir()) == []


def test_a_quantiser_that_stands_still_is_ended(tmp_path, hermes_home, monkeypatch):
    (tmp_path / "mistralrs.py").write_text("import time\n\ntime.sleep(600)\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(quantise, "version", lambda name: "0")
    monkeypatch.setattr(quantise, "_STALL_SECONDS", 0.3)
    with pytest.raises(ProviderError, match="standstill"):
        asyncio.run(quantise.quantised(tmp_path, print))
    assert list((hermes_home / "hive/cache/models").iterdir()) == []


def test_a_request_never_starts_a_download():
    pytest.importorskip("mistralrs")
    with pytest.raises(ProviderError, match="has not been downloaded"):
        ask("nobody/nothing")


@pytest.mark.slow
def test_a_real_model_is_fetched_and_answers_in_a_schema(capfd):
    pytest.importorskip("mistralrs")
    size, progress = embedded.pending_download(TINY), [(0, 0)]
    embedded.download(TINY, lambda *counts: progress.append(counts))
    assert progress[-1] == (size, size) and embedded.pending_download(TINY) == 0

    schema = {"type": "object", "properties": {"colour": {"enum": ["red", "blue"]}}}
    schema |= {"required": ["colour"], "additionalProperties": False}
    with ThreadPoolExecutor(2) as pool:
        replies = list(
            pool.map(lambda _: ask(TINY, "Name a colour.", schema=schema, max_tokens=20), range(2))
        )
    for reply in replies:
        assert json.loads(reply.message.content)["colour"] in ("red", "blue")
        assert reply.stop == "end" and reply.usage.unpriced_tokens == reply.usage.total_tokens > 0
    with pytest.raises(ContextOverflow) as caught:
        ask(TINY, "word " * 9000)
    assert caught.value.context_tokens == 8192
    assert capfd.readouterr().out == ""
