"""An AgentsHive server on loopback, as far as its published client shows the protocol, with staged faults."""

import asyncio
import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocketDisconnect

from tests.support.daemon import eventually

TOKEN = "ahv_9fK2xQ7mZr4Tb8Lw1NcV6"
CAPABILITY = "cap_Zk3Jd8Qp0Xv5Rt2M"


class Refusal(Exception):
    """Its arguments are a status and a detail."""


@dataclass
class Task:
    frame: dict
    status: str = "queued"
    attempt: int = 0
    error: str = ""
    review: str = ""
    steps: list = field(default_factory=list)

    def ended(self, seconds=120):
        eventually(lambda: self.status in ("completed", "failed"), seconds)
        return self


class HiveServer:
    """Without `fencing` it counts no attempts, and without `receipts` it posts a reply as often as it gets it.

    `faults` maps a step, such as "reply" or "ack", to what its next calls meet: "before" is a 503 with nothing done,
    and "after" one with everything done.
    """

    def __init__(self, *, fencing=True, receipts=True, tls=None):
        self.fencing, self.receipts, self.token = fencing, receipts and fencing, TOKEN
        self.tasks, self.threads, self.faults = {}, {}, {}
        self.frames, self.posted, self.close_with = [], {"stats": [], "memories": []}, None
        self._sockets, self._delivered, self._tls = set(), {}, tls or {}

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http{'s' * bool(self._tls)}://127.0.0.1:{listener.getsockname()[1]}"
        routes = [
            WebSocketRoute("/api/ws/backend", self._socket),
            Route("/api/{path:path}", self._request, methods=["GET", "POST", "PUT"]),
        ]
        config = uvicorn.Config(Starlette(routes=routes), log_config=None, lifespan="off", **self._tls)
        self._server, self._loop = uvicorn.Server(config), asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._server.serve([listener])]
        )
        self._thread.start()
        eventually(lambda: self._server.started)
        return self

    def __exit__(self, *exception):
        self._server.should_exit = True
        self._thread.join()
        self._loop.close()

    def say(self, text, thread="t1", author="ada", kind="human", **fields):
        messages = self.threads.setdefault(thread, [])
        message = {"id": f"{thread}-{len(messages) + 1}", "text": text, "thread_id": thread, "space_id": "s1"}
        messages.append(message | {"author_handle": author, "author_type": kind, "mentions": []} | fields)
        return messages[-1]

    def ask(self, text, thread="t1", backend="hive", agent="hive", message=None, **fields):
        """A person mentions an agent, which makes a task."""
        trigger = self.say(text, thread, **message or {})
        frame = {
            "type": "task",
            "task_id": f"task{len(self.tasks) + 1}",
            "thread_id": thread,
            "backend": backend,
        }
        frame |= {"agent_handle": agent, "agent_id": f"id-{agent}", "space_id": "s1", "project_id": None}
        task = Task(frame | {"trigger_message_id": trigger["id"], "must_reply": True} | fields)
        self.tasks[frame["task_id"]] = task
        self.send(task.frame)
        return task

    def replies(self, thread="t1"):
        return [each["text"] for each in self.threads[thread] if each["author_type"] == "agent"]

    def registrations(self):
        return [frame for frame in self.frames if frame["type"] == "register"]

    def expire(self, task, *, offer=True):
        """Its lease runs out."""
        task.status = "queued"
        if offer:
            self.send(task.frame)

    def send(self, frame):
        self._on_each(lambda each: each.send_text(frame if isinstance(frame, str) else json.dumps(frame)))

    def hang_up(self):
        self._on_each(lambda each: each.close(1012))

    def _on_each(self, action):
        for each in list(self._sockets):
            with suppress(RuntimeError, WebSocketDisconnect):
                asyncio.run_coroutine_threadsafe(action(each), self._loop).result()

    async def _socket(self, connection):
        if connection.query_params.get("token") != self.token:
            return await connection.close()
        await connection.accept()
        if self.close_with:
            return await connection.close(self.close_with)
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                frame = await connection.receive_json()
                if frame["type"] == "register":
                    self._sockets.add(connection)
                    for task in self._queued():
                        await connection.send_json(task.frame)
                self.frames.append(frame)
        return self._sockets.discard(connection)

    def _queued(self):
        return [task for task in list(self.tasks.values()) if task.status == "queued"]

    async def _request(self, request):
        raw, path = (await request.body()).decode(), request.path_params["path"].split("/")
        is_form = "form" in request.headers.get("content-type", "")
        body = dict(parse_qsl(raw)) if is_form else json.loads(raw or "{}")
        step = "reply" if (request.method, path[0]) == ("POST", "threads") else path[-1]
        fault = self.faults[step].pop(0) if self.faults.get(step) else None
        try:
            if request.headers.get("authorization") != f"Bearer {self.token}":
                raise Refusal(401, "Invalid or revoked backend token")
            answer = None if fault == "before" else self._answer(request, path, body)
            if fault:
                raise Refusal(503, f"Not now, {self.token}")
        except Refusal as refusal:
            return JSONResponse({"detail": refusal.args[1]}, refusal.args[0])
        return JSONResponse(answer)

    def _answer(self, request, path, body):
        match request.method, *path:
            case "GET", "backends", "me":
                return {"id": "b1", "label": "test machine"}
            case "GET", "backends", "me", "tasks":
                now = datetime.now(UTC).isoformat()
                return [
                    {"id": each.frame["task_id"], "queued_at": now, **each.frame} for each in self._queued()
                ]
            case method, "backends", "me", "tasks", name, step if (method == "PUT") == (step == "heartbeat"):
                return self._step(self.tasks[name], step, body)
            case "POST", "backends", "me", "memories", "context":
                return {"context": f"Notes on {body['space_id']}", "space_rules": "Be brief."}
            case "POST", "backends", "me", "stats" | "memories" as kind:
                self.posted[kind].append(body)
                return {"ok": True}
            case "GET", "threads", thread, "messages":
                ids, after = [each["id"] for each in self.threads[thread]], request.query_params.get("after")
                return self.threads[thread][ids.index(after) + 1 if after else 0 :]
            case "POST", "threads", thread, "messages":
                return self._reply(thread, body)
            case "POST", "threads", thread, "reply-deliveries", key if self.receipts:
                if key not in self._delivered:
                    self._delivered[key] = self._reply(thread, body)
                return self._delivered[key]
        raise Refusal(404, "Not Found")

    def _reply(self, thread, form):
        if "task_id" in form:
            self._fence(self.tasks[form["task_id"]], form, "processing")
        mentions = json.loads(form.get("explicit_mentions", "[]"))
        return self.say(form["text"], thread, form["agent_handle"], "agent", mentions=mentions)

    def _step(self, task, step, body):
        task.steps.append(step)
        if step == "ack":
            if task.status != "queued":
                raise Refusal(403, {"reason": "not_claimable"})
            task.attempt += 1
            task.status = "claimed" if self.fencing and body["supports_fencing"] else "processing"
        elif step == "start":
            self._fence(task, body, "claimed", "processing")
            task.status = "processing"
        elif step in ("heartbeat", "capability"):
            self._fence(task, body, "processing")
        else:
            end = {"complete": "completed", "complete_artifact": "completed", "fail": "failed"}[step]
            self._fence(task, body, "processing", end)
            if task.status != end:  # a repeat changes nothing
                task.error, task.review = body.get("error", ""), body.get("comment_text", "")
                task.status = end
        answer = {"id": task.frame["task_id"], "status": task.status}
        answer |= {"attempt": task.attempt} if self.fencing else {}
        if step in ("start", "capability"):
            life = 3600 * (step == "capability")
            answer |= {
                "agent_capability_token": CAPABILITY,
                "agent_capability_expires_at": int(time.time()) + life,
            }
        return answer | ({"reply_delivery_version": 1} if self.receipts and step == "start" else {})

    def _fence(self, task, body, *statuses):
        if not self.fencing and task.status not in statuses:
            raise Refusal(409, "The task is not being processed")
        if self.fencing and (task.status not in statuses or int(body["attempt"]) != task.attempt):
            raise Refusal(403, {"code": "superseded"})
