"""BackendClient: takes a server's offers in turn, claims each, and keeps its lease while a handler runs."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, overload
from weakref import WeakValueDictionary

from hive.errors import HiveError, UsageError
from hive.i18n import tr
from hive.integrations.remote.connection import stay_connected
from hive.integrations.remote.errors import ClaimLost, RemoteError
from hive.integrations.remote.messages import Claim, Message, Task, parsed, requests_in
from hive.integrations.remote.rest import AgentAPI, Json, current_claim
from hive.settings.schema import Daemon
from hive.text import one_line

log = logging.getLogger(__name__)

Handler = Callable[[str, str, Message], Awaitable[object]]

LONG_WAIT_SECONDS = 60
_REMEMBERED_SECONDS, _MOST_REMEMBERED = 60, 4096
_DEFAULTS = Daemon()


class BackendClient:
    """One machine, as a server sees it. `agent_concurrency` has the caps that differ from 3, by agent id."""

    def __init__(
        self,
        server_url: str,
        token: str,
        *,
        max_concurrency: int = _DEFAULTS.max_concurrency,
        agent_concurrency: Mapping[str, int] | None = None,
        heartbeat_seconds: float = 30,
    ) -> None:
        self.api, self._token = AgentAPI(server_url, token), token.strip()
        self._agent_caps, self._agent_cap = dict(agent_concurrency or {}), _DEFAULTS.agent_concurrency
        if min(max_concurrency, *self._agent_caps.values(), 1) < 1 or heartbeat_seconds <= 0:
            raise UsageError(tr("Each cap must be 1 or more, and the heartbeat's seconds more than 0."))
        self._machine, self._heartbeat_seconds = asyncio.Semaphore(max_concurrency), heartbeat_seconds
        self._gates: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
        self._handler: Handler | None = None
        self._answers_superseded = False
        self._listening: asyncio.Task[Any] | None = None
        self._taken: dict[str, asyncio.Task[None]] = {}
        self._offered_again: dict[str, Task] = {}
        self._finished: dict[str, float] = {}
        self._problem = ""

    @overload
    def on_task(self, func: Handler, *, answers_superseded: bool = False) -> Handler: ...
    @overload
    def on_task(self, *, answers_superseded: bool = False) -> Callable[[Handler], Handler]: ...
    def on_task(self, func: Handler | None = None, *, answers_superseded: bool = False) -> object:
        """Register `async def handle(agent_handle, backend, msg)`. If it raises, the task fails.

        With `answers_superseded`, it must answer all that `msg.get_thread_context()` gives, not only `msg`.
        """

        def register(handler: Handler) -> Handler:
            self._handler, self._answers_superseded = handler, answers_superseded
            return handler

        return register(func) if func else register

    def run(self, supported_backends: Sequence[str] | None = None) -> None:
        """`start`, for a program with no event loop. Ctrl-C ends it."""
        with suppress(KeyboardInterrupt):
            asyncio.run(self.start(supported_backends))

    async def start(self, supported_backends: Sequence[str] | None = None) -> None:
        """Serve until `stop()`, through any outage. It raises if the server refuses the token or the version."""
        if not self._handler:
            raise UsageError(tr("There is no handler. Register one with @client.on_task first."))
        registration = {"capabilities": ["superseded_triggers"] if self._answers_superseded else []}
        registration |= {"supported_backends": list(supported_backends)} if supported_backends else {}
        listening = self._listening = asyncio.create_task(
            stay_connected(
                self.api, self._token, registration, self._heartbeat_seconds, self._on_frame, self._on_change
            )
        )
        try:
            await asyncio.wait([listening])
        finally:
            await _cancelled(listening, *self._taken.values())
            await self.api.close()
        if not listening.cancelled():
            listening.result()

    async def stop(self) -> None:
        """Make `start` return. Handlers are cancelled, and the server offers their tasks again."""
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    def _on_change(self, problem: RemoteError | None) -> None:
        if not problem:
            log.info(tr("Connected to {server}.", server=self.api.server_url))
        elif str(problem) != self._problem:
            log.warning("%s %s", problem, tr("HIVE keeps trying."))
        self._problem = str(problem or "")

    def _on_frame(self, frame: Json) -> Json | None:
        if frame.get("type") == "task":
            try:
                self._take(parsed(frame, Task))
            except RemoteError as error:
                log.warning("%s", error)
        elif frame.get("type") == "generate" and isinstance(frame.get("request_id"), str):
            # It has no claim, thread or lease. The refusal saves whoever asked from waiting.
            refusal = tr("HIVE works only on tasks in a thread.")
            return {
                "type": "generate_response",
                "request_id": frame["request_id"],
                "text": "",
                "error": refusal,
            }
        return None

    def _take(self, task: Task, claim: Claim | None = None) -> None:
        if task.task_id in self._taken:
            self._offered_again[task.task_id] = task
        elif self._wants(task):
            self._taken[task.task_id] = asyncio.create_task(self._see_through(task, claim))

    def _wants(self, task: Task) -> bool:
        is_known = task.is_review or task.task_type == "thread_reply"
        is_fresh = self._finished.get(task.task_id, 0) < time.monotonic()
        return is_known and is_fresh and (self._answers_superseded or not task.superseded_trigger_ids)

    async def _see_through(self, task: Task, claim: Claim | None) -> None:
        """A `claim` is one from before a restart."""
        name = one_line(self.api.hidden(task.task_id), 40)
        warning = tr("Task {task} has waited a minute for its turn, and is not claimed.", task=name)
        timer = asyncio.get_running_loop().call_later(LONG_WAIT_SECONDS, log.warning, warning)
        # An agent that only a handle names may be any number of them.
        is_named = task.agent_id or task.project_id or task.space_id
        cap = self._agent_caps.get(task.agent, self._agent_cap) if is_named else 1
        # The narrowest comes first, so that a thread's backlog holds no other place.
        thread, agent = self._gate((task.thread_id, task.agent_handle), 1), self._gate(task.agent, cap)
        try:
            async with thread, agent, self._machine:
                await self._attempt(task, claim, name, timer)
        finally:
            timer.cancel()
            del self._taken[task.task_id]
        # An offer that seemed a duplicate was the task's next attempt, if this one had been given up.
        if again := self._offered_again.pop(task.task_id, None):
            self._take(again)

    async def _attempt(self, task: Task, claim: Claim | None, name: str, timer: asyncio.Handle) -> None:
        try:
            await self._wait_for_room(task)
            timer.cancel()
            if claim:
                await self._extend(claim)
            else:
                claim = await self.api.claim(task, answers_superseded=self._answers_superseded)
            log.info(tr("Task {task} is claimed.", task=name))
            work, lease = asyncio.create_task(self._carry_out(claim)), asyncio.create_task(self._keep(claim))
            try:
                await asyncio.wait([work, lease], return_when=asyncio.FIRST_COMPLETED)
                (work if work.done() else lease).result()
            finally:
                await _cancelled(work, lease)
        except Exception as error:
            log.warning(
                tr("Task {task} is left to the server: {why}", task=name, why=self.api.hidden(str(error)))
            )
        else:
            log.info(tr("Task {task} is finished.", task=name))
            self._finished[task.task_id] = time.monotonic() + _REMEMBERED_SECONDS
            if len(self._finished) > _MOST_REMEMBERED:
                del self._finished[next(iter(self._finished))]
        self._let_go(task)

    async def _carry_out(self, claim: Claim) -> None:
        assert self._handler
        current_claim.set(claim)
        try:
            await self._handler(claim.task.agent_handle, claim.task.backend, await self._request_of(claim))
            if claim.task.is_review and not claim.is_finished:
                raise HiveError(tr("The agent gave no review."))
        except Exception as error:
            # An outage is no verdict. The lease runs out, and the task is offered again.
            if isinstance(error, RemoteError) and (error.may_pass or isinstance(error, ClaimLost)):
                raise
            reason = self.api.hidden(str(error) or type(error).__name__)
            log.error("%s", one_line(reason, 1000), exc_info=not isinstance(error, HiveError))
            if not claim.is_finished:
                await self.api.fail(claim, reason)
        if not claim.is_finished:
            await self.api.complete(claim)

    async def _request_of(self, claim: Claim) -> Message:
        task = claim.task
        if task.is_review:
            text = "\n\n".join(str(task.artifact_context.get(part) or "") for part in ("title", "content"))
            found = Message(task.task_id, text.strip(), task.thread_id, "", "system", "system", api=self.api)
        else:
            found = requests_in(await self.api.get_messages(task.thread_id, None), task)[-1]
        return replace(found, thread_id=task.thread_id, space_id=found.space_id or task.space_id, claim=claim)

    async def _keep(self, claim: Claim) -> None:
        while True:
            await asyncio.sleep(self._heartbeat_seconds)
            if not claim.is_finished:
                await self._extend(claim)

    async def _extend(self, claim: Claim) -> None:
        """Only the server's word ends a claim. Silence does not."""
        try:
            await self.api.extend_lease(claim, self._heartbeat_seconds)
        except ClaimLost:
            if not claim.is_ending:  # a task that has just ended has no lease either
                raise
        except RemoteError as error:
            log.debug("%s", error)

    def _gate(self, key: object, places: int) -> asyncio.Semaphore:
        return self._gates.setdefault(key, asyncio.Semaphore(places))

    async def _wait_for_room(self, task: Task) -> None:
        """For a client that shares the machine with other work."""

    def _let_go(self, task: Task) -> None:
        """For a client that keeps something of a task: it is finished, or no longer this runner's."""


async def _cancelled(*tasks: "asyncio.Task[Any]") -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
