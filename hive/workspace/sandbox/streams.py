"""The connections that the relay makes and joins."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

_CONNECT_SECONDS = 15
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Stream:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def __aenter__(self) -> "Stream":
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self.writer.close()
                await self.writer.wait_closed()
        finally:
            if failure or self.writer.transport.get_write_buffer_size():
                self.writer.transport.abort()


async def connect(hosts: Sequence[str], port: int, *, tls: bool = False) -> Stream:
    """To the first of the hosts that answers."""
    for host in hosts[:-1]:
        with suppress(OSError):
            return await connect([host], port, tls=tls)
    async with asyncio.timeout(_CONNECT_SECONDS):
        return Stream(*await asyncio.open_connection(hosts[-1], port, ssl=tls or None))


async def copy(source: Stream, sink: Stream) -> None:
    try:
        while data := await source.reader.read(_CHUNK):
            sink.writer.write(data)
            await sink.writer.drain()
        if sink.writer.can_write_eof():
            sink.writer.write_eof()
        else:
            sink.writer.close()
    except OSError:
        sink.writer.close()  # which also ends the copy in the other direction


async def join(one: Stream, other: Stream) -> None:
    await asyncio.gather(copy(one, other), copy(other, one))
