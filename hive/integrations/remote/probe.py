"""Quick questions to a server, for commands that a person is waiting on."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from hive.i18n import tr
from hive.integrations.remote.rest import AgentAPI

T = TypeVar("T")


def ask_server(
    server: str, token: str, question: Callable[[AgentAPI], Awaitable[T]], seconds: float = 10
) -> T:
    async def ask() -> T:
        api = AgentAPI(server, token, patience=0)
        try:
            return await asyncio.wait_for(question(api), seconds)
        except TimeoutError:
            raise api.unreachable(tr("no answer within {seconds:g} s", seconds=seconds)) from None
        finally:
            await api.close()

    return asyncio.run(ask())
