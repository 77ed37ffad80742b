"""Time limits for one try. Keep-alives defeat a read timeout, so only real progress counts here."""

import asyncio
import re
from collections.abc import AsyncIterator

import httpx2

from hive.i18n import tr
from hive.models.backend import Piece, Try
from hive.models.faults import Fault, Kind

BODY_SECONDS = 20
RESPONSE_BYTES = 64_000_000
_DEADLINES_A_STREAM = 8  # even one that never pauses has an end


class Watchdog:
    """Limits silence, so a model may think and write for as long as it shows that it does.

    The longer limits are shares of the time that is left, so a stalled try leaves room for another.
    """

    def __init__(self, attempt: Try) -> None:
        self._clock = asyncio.get_running_loop().time
        self._seconds, self._silence = attempt.seconds, attempt.silence
        self._unseen = attempt.seconds if attempt.last else attempt.seconds * 2 / 3
        self._end = self._clock() + attempt.seconds * _DEADLINES_A_STREAM
        self._body_begun = False
        self.is_whole = False  # the response is one document, not a stream
        self.limit = asyncio.timeout(self._unseen)

    def saw(self, piece: Piece, *, may_hold_a_call: bool) -> None:
        if piece.kind == "thought":  # of which most may be hidden
            self._allow(self._unseen)
        elif piece.kind == "call" or may_hold_a_call:
            self._allow(self._seconds / 3)
        else:
            self._allow(min(self._silence, self._seconds / 3))

    def saw_body(self) -> None:
        """A whole reply is written before its first byte is sent, so the rest must follow soon."""
        if self.is_whole and not self._body_begun:
            self._body_begun = True
            self._allow(min(BODY_SECONDS, self._seconds / 4))

    async def watch(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _WatchedBody(response.stream, self)
        self.is_whole = not re.search("event-?stream", response.headers.get("content-type", ""))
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
