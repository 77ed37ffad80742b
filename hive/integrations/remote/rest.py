"""The server's REST interface."""

import asyncio
import json
import ssl
import time
from contextlib import suppress
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote

import httpx2
from socksio import SOCKSError

from hive.i18n import tr
from hive.integrations.remote.account import checked_server, checked_token, is_loopback
from hive.integrations.remote.errors import ClaimLost, Refused, RemoteError
from hive.integrations.remote.messages import Claim, Message, Task, digest, parsed
from hive.settings.secrets import redact
from hive.text import one_line

Json = dict[str, Any]

# The claim of the handler that is running, for the calls that have no argument for it.
current_claim: ContextVar[Claim | None] = ContextVar("current_claim", default=None)

_ME = "/api/backends/me"
_CONFLICT_TRIES = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10


class AgentAPI:
    """A request that is safe to repeat is tried for `patience` seconds. A failure raises `RemoteError`."""

    def __init__(self, server_url: str, token: str, *, patience: float = 120) -> None:
        self.server_url, self._token = checked_server(server_url), checked_token(token)
        self._patience = patience
        self._http: httpx2.AsyncClient | None = None

    async def close(self) -> None:
        if http := self._http:
            self._http = None
            await http.aclose()

    def tls(self) -> ssl.SSLContext | None:
        """None for plain HTTP, as loading the certificates is slow."""
        return httpx2.create_ssl_context() if self.server_url.startswith("https:") else None

    def hidden(self, text: str) -> str:
        return redact(text, [self._token, quote(self._token, safe="")])

    async def get_me(self) -> Json:
        return parsed(await self._persist("GET", _ME), Json)

    async def get_tasks(self, status: str = "queued") -> list[Json]:
        return parsed(await self._persist("GET", f"{_ME}/tasks", params={"status": status}), list[Json])

    async def get_messages(
        self, thread_id: str, limit: int | None = 50, after: str | None = None
    ) -> list[Message]:
        """The newest `limit` of them, oldest first."""
        path, query = f"/api/threads/{_segment(thread_id)}/messages", {"after": after} if after else {}
        rows = parsed(await self._persist("GET", path, params=query), list[Json])
        return [
            Message.from_dict(row, self) for row in rows[0 if limit is None else max(len(rows) - limit, 0) :]
        ]

    async def post_message(
        self,
        thread_id: str,
        text: str,
        agent_handle: str = "",
        mentions: list[str] | None = None,
        *,
        claim: Claim | None = None,
    ) -> Message | None:
        """None if the server has filtered it out."""
        thread, form = f"/api/threads/{_segment(thread_id)}", dict[str, object](text=text)
        form |= {"agent_handle": agent_handle} if agent_handle else {}
        form |= {"explicit_mentions": json.dumps(mentions)} if mentions else {}
        form |= {"task_id": claim.task.task_id, **claim.fence} if claim else {}
        if claim and claim.has_receipts:
            # The same reply has the same key in a later attempt too.
            claim.replies += 1
            key = digest(claim.task.task_id, claim.replies, text)
            posted = await self._persist("POST", f"{thread}/reply-deliveries/{key}", data=form)
        else:
            posted = await self._send("POST", f"{thread}/messages", data=form)
        return None if parsed(posted, Json).get("filtered") else Message.from_dict(posted, self)

    async def save_memories(self, memories: list[Json], space_id: str = "", agent_handle: str = "") -> Json:
        body: Json = {"memories": memories, "space_id": space_id, "thread_id": ""}
        body |= {"agent_handle": agent_handle} if agent_handle else {}
        if claim := current_claim.get():
            body |= {"task_id": claim.task.task_id, **claim.fence}
        return parsed(await self._send("POST", f"{_ME}/memories", json=body), Json)

    async def get_memory_context(
        self, space_id: str = "", participants: list[str] | None = None, agent_handle: str = ""
    ) -> tuple[str, str]:
        """The memories as text for a prompt, and the space's rules."""
        given = {"participants": participants, "agent_handle": agent_handle}
        body = {"space_id": space_id} | {name: value for name, value in given.items() if value}
        found = parsed(await self._persist("POST", f"{_ME}/memories/context", json=body), Json)
        return str(found.get("context", "")), str(found.get("space_rules", ""))

    async def report_stats(self, stats: Json) -> Json:
        return parsed(await self._send("POST", f"{_ME}/stats", json=stats), Json)

    async def claim(self, task: Task, *, answers_superseded: bool = False) -> Claim:
        """Only an answer that plainly gives this runner the task lets it begin."""
        body = {"supports_fencing": True} | (
            {"supports_superseded_triggers": True} if answers_superseded else {}
        )
        acked = parsed(await self._persist("POST", _step(task, "ack"), json=body), Json)
        if acked.get("status") == "processing":
            return Claim(task)
        if acked.get("status") == "claimed" and type(acked.get("attempt")) is int:
            claim = Claim(task, acked["attempt"])
            started = parsed(await self._persist("POST", _step(task, "start"), json=claim.fence), Json)
            if (started.get("status"), started.get("attempt")) == ("processing", claim.attempt):
                claim.has_receipts = started.get("reply_delivery_version") == 1
                claim.capability_expires = _expiry(started)
                return claim
        raise ClaimLost(tr("The server did not confirm the claim."))

    async def extend_lease(self, claim: Claim, next_in: float) -> None:
        try:
            await self._send("PUT", _step(claim.task, "heartbeat"), json=claim.fence or None)
        except RemoteError as error:
            if error.status in (404, 409, 410):  # the task is deleted, cancelled or over
                raise ClaimLost(str(error), error.status) from None
            raise
        if claim.capability_expires and claim.capability_expires < time.time() + 2 * next_in:
            renewed = await self._send("POST", _step(claim.task, "capability"), json=claim.fence)
            claim.capability_expires = _expiry(parsed(renewed, Json))

    async def complete(self, claim: Claim) -> None:
        await self._finish(claim, "complete", {})

    async def fail(self, claim: Claim, reason: str) -> None:
        await self._finish(claim, "fail", {"error": one_line(self.hidden(reason), 1000)})

    async def complete_review(self, claim: Claim, text: str, mentions: list[str] | None = None) -> None:
        named = {"mentions": [each.lstrip("@") for each in mentions]} if mentions else {}
        await self._finish(claim, "complete_artifact", {"comment_text": text, **named})

    async def _finish(self, claim: Claim, step: str, body: Json) -> None:
        claim.is_ending = True
        await self._persist("POST", _step(claim.task, step), json=body | claim.fence or None)
        claim.is_finished = True

    async def _persist(self, method: str, path: str, **content: Any) -> object:
        deadline, pause, conflicts = time.monotonic() + self._patience, _FIRST_PAUSE, 0
        while True:
            try:
                return await self._send(method, path, **content)
            except RemoteError as error:
                conflicts += error.status == 409  # the server has undone the write
                is_worth_it = error.may_pass or (error.status == 409 and conflicts < _CONFLICT_TRIES)
                if not is_worth_it or time.monotonic() + pause > deadline:
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _send(self, method: str, path: str, **content: Any) -> object:
        try:
            self._http = self._http or httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {self._token}"},
                timeout=30,
                trust_env=not is_loopback(self.server_url),
                verify=self.tls() or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            )
            response = await self._http.request(method, self.server_url + path, **content)
        except (httpx2.HTTPError, httpx2.InvalidURL, SOCKSError, OSError, ValueError) as error:
            # The text of the others may hold a proxy's password.
            why = str(error) if isinstance(error, httpx2.HTTPError) else ""
            raise self.unreachable(why or type(error).__name__) from None
        body: object = None
        with suppress(ValueError, RecursionError):
            body = response.json()
        if not response.is_success:
            raise self._refusal(response.status_code, f"{method} {path}", body)
        return body

    def unreachable(self, why: str) -> RemoteError:
        return RemoteError(
            tr(
                "Cannot reach {server}: {why}. Check the address and the network.",
                server=self.server_url,
                why=one_line(self.hidden(why), 200).rstrip("."),
            )
        )

    def _refusal(self, status: int, request: str, body: object) -> RemoteError:
        detail = body.get("detail") if isinstance(body, dict) else None
        if status == 401 and detail:  # a proxy's refusal has no such field
            return Refused(
                tr(
                    "{server} refuses the token. Make a new one there, and run `hive setup --server {server}`.",
                    server=self.server_url,
                ),
                status,
            )
        said = f"HTTP {status} {one_line(self.hidden(str(detail or '')), 200)}".strip()
        message = tr(
            "{server} answered {request} with {answer}.", server=self.server_url, request=request, answer=said
        )
        is_lost = isinstance(detail, dict) and (
            detail.get("code") == "superseded" or detail.get("reason") == "not_claimable"
        )
        return (ClaimLost if status == 403 and is_lost else RemoteError)(message, status)


def _step(task: Task, name: str) -> str:
    return f"{_ME}/tasks/{_segment(task.task_id)}/{name}"


def _segment(name: str) -> str:
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def _expiry(answer: Json) -> float | None:
    """The capability's token itself opens tools that HIVE gives to nobody, so it is not kept."""
    expires = answer.get("agent_capability_expires_at")
    return expires if isinstance(expires, int | float) else None
