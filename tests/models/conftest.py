import asyncio
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import pytest

from hive.models import connection
from tests.models.support import serving


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between tries, recorded instead of waited for."""
    recorded = []

    async def sleep(seconds):
        recorded.append(seconds)

    monkeypatch.setattr(connection, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    return recorded


@pytest.fixture(params=["chat", "responses", "messages"])
def wire(request):
    import_module(
        "anthropic" if request.param == "messages" else "openai"
    )  # before any short deadline starts
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def serve(request, wire):
    return partial(serving, wire=wire, streamed=request.param)
