"""Time limits for one try. Keep-alives defeat a read timeout, so only real progress counts here."""

import asyncio
from collections.abc import AsyncIterator

import httpx2

from hive.i18n import tr
from hive.models.backend import Try
from hive.models.faults import Fault, Kind

BODY_SECONDS = 20
RESPONSE_BYTES = 64_000_000


class Watchdog:
    """Each limit is a share of the time that is left, so a stalled try leaves room for another."""

    def __init__(self, attempt: Try, streamed: bool) -> None:
        self._clock = asyncio.get_running_loop().time
        self._seconds = attempt.seconds
        self._streamed = streamed
        self._end = self._clock() + attempt.seconds
        self._body_begun = False
        self.limit = asyncio.timeout(attempt.seconds if attempt.last else attempt.seconds * 2 / 3)

    def saw_event(self) -> None:
        """A stream may fall silent for long, while the model reasons or a tool call is held back."""
        self._allow(self._seconds / 3)

    def saw_body(self) -> None:
        """A whole reply is written before its first byte is sent, so the rest must follow soon."""
        if not self._streamed and not self._body_begun:
            self._body_begun = True
            self._allow(min(BODY_SECONDS, self._seconds / 4))

    async def watch(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _WatchedBody(response.stream, self)
        if "content-length" in response.headers:
            self.saw_body()

    def _allow(self, seconds: float) -> None:
        if not self.limit.expired():
            self.limit.reschedule(min(self._end, self._clock() + seconds))


class _WatchedBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, watchdog: Watchdog) -> None:
        self._body = body
        self._watchdog = watchdog

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            size += len(chunk)
            if size > RESPONSE_BYTES:
                raise Fault(
                    Kind.BROKEN, tr("The response is larger than {size} MB.", size=RESPONSE_BYTES // 10**6)
                )
            if chunk.strip():
                self._watchdog.saw_body()
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()
