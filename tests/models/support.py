import asyncio
from contextlib import contextmanager
from types import SimpleNamespace

from msgspec.structs import replace

from hive.models import connect
from hive.models.types import Message, Request
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Requests, Settings
from tests.support.server import ModelServer

KEY = "sk-test-0123456789"


class RecordingMeter:
    def __init__(self):
        self.admitted = 0
        self.settled = []
        self.max_tokens = None

    async def admit(self, request):
        self.admitted += 1
        return replace(request, max_tokens=self.max_tokens or request.max_tokens)

    def settle(self, request, usage, *, wasted):
        self.settled.append((usage, wasted))


def request(prompt="Hello", **fields):
    messages = (Message("user", prompt),) if isinstance(prompt, str) else tuple(prompt)
    return Request(messages=messages, **fields)


@contextmanager
def serving(answer, *, streamed=True, seconds=60, silence=60, server=None, **endpoint):
    """A model on a loopback server, with everything that it reports."""
    with ModelServer(answer, streams=streamed, **(server or {})) as served:
        rig = SimpleNamespace(
            server=served, seen=served.requests, meter=RecordingMeter(), notices=[], shown=[]
        )
        defaults = {"provider": "custom", "model": "mock", "api_key": KEY, "key_setting": "MY_KEY"}
        rig.model = connect(
            Endpoint(**defaults | {"base_url": served.url} | endpoint),
            Settings(requests=Requests(local_deadline_seconds=seconds, silence_seconds=silence)),
            meter=rig.meter,
            notify=rig.notices.append,
        )

        def ask(*prompt, **fields):
            return asyncio.run(rig.model.generate(request(*prompt, **fields), rig.shown.append))

        rig.ask = ask
        yield rig
    assert rig.meter.admitted == len(rig.meter.settled)
