"""The daemon as a server's backend: each task that it claims becomes a job in its queue."""

import asyncio
import logging
import math
import re
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

from msgspec import structs

from hive.builds.queue import BuildQueue, QueueEntry
from hive.daemon.queue.caps import Caps
from hive.errors import HiveError
from hive.i18n import tr
from hive.integrations.remote.account import BUILDS, Link, backends, record_link, saved_token
from hive.integrations.remote.client import BackendClient
from hive.integrations.remote.errors import RemoteError
from hive.integrations.remote.jobs import Delivery, Job, Order, Result, all_jobs
from hive.integrations.remote.messages import Claim, Message, Task, digest
from hive.integrations.remote.rest import AgentAPI
from hive.models.types import Usage
from hive.settings.paths import hive_home
from hive.settings.schema import Settings
from hive.settings.secrets import redactor
from hive.storage.files import remove_tree
from hive.text import one_line, printable

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
_WORKER = "hive.integrations.remote.worker"
_EARLIER_MESSAGES, _EARLIER_CHARACTERS = 20, 2000


async def serve(settings: Settings, test_mode: bool) -> None:
    """Returns only if the server cannot be served until the user has mended something."""
    server = settings.remote.server or ""
    record_link(Link(server))
    try:
        await Backend(settings, test_mode).serve()
    except HiveError as error:
        log.error("%s", error)
        record_link(Link(server, problem=str(error)))


class Backend(BackendClient):
    def __init__(self, settings: Settings, test_mode: bool) -> None:
        self._settings, self._test_mode = settings, test_mode
        self._caps, self._queue = Caps.from_settings(settings.daemon), BuildQueue(hive_home())
        server, token = settings.remote.server or "", saved_token()
        super().__init__(
            server,
            token,
            max_concurrency=self._caps.machine,
            agent_concurrency=self._caps.agents,
            heartbeat_seconds=settings.remote.heartbeat_seconds,
        )
        self.api, self._agent_cap = AgentAPI(server, token, patience=math.inf), self._caps.agent
        self._backends, self._redact = backends(settings.remote), redactor(settings)
        self._admitted: dict[str, QueueEntry] = {}  # which the queue may not know of yet
        self.on_task(self._handle)

    async def serve(self) -> None:
        oldest = time.time() - 86400 * max(self._settings.entropy.workspace_ttl_days, 1)
        for job, order in all_jobs():
            if (claim := job.read(Claim)) and order.server == self.api.server_url:
                self._take(claim.task, claim)
            elif job.folder.stat().st_mtime < oldest and not self._queue.is_alive(job.name):
                remove_tree(job.folder)
        await self.start(list(self._backends))

    def _on_change(self, problem: RemoteError | None) -> None:
        super()._on_change(problem)
        record_link(Link(self._settings.remote.server or "", not problem, str(problem or "")))

    def _wants(self, task: Task) -> bool:
        # A fixed reply must not take the place of work that has begun.
        return super()._wants(task) and not (self._test_mode and self._job(task).has(Order))

    async def _wait_for_room(self, task: Task) -> None:
        job = self._job(task)
        while not (self._test_mode or job.has(Claim) or job.has(Result) or self._admit(task)):
            await asyncio.sleep(2 * POLL_SECONDS)

    def _admit(self, task: Task) -> bool:
        """Local builds share the caps, and those that are queued already go first."""
        entry = self._entry(task)
        stored = {each.build: each for each in self._queue.entries()}
        own = stored.pop(entry.build, None)
        if own and own.state in ("queued", "running") and self._queue.is_withdrawn(own.build):
            return False  # its last attempt has yet to be stopped
        running = {name: each for name, each in stored.items() if each.state == "running"} | self._admitted
        queued = [each for name, each in stored.items() if each.state == "queued" and name not in running]
        if entry not in self._caps.admit([*queued, entry], list(running.values())):
            return False
        # What the others have set aside may yet come back.
        if self._admitted and self._left_today(entry.build) < self._settings.budget.tokens:
            return False
        self._admitted[entry.build] = entry
        return True

    def _left_today(self, but: str) -> int:
        """A job under way counts with all that it may spend, and any other with what it has."""
        counted = dict.fromkeys(self._admitted, self._settings.budget.tokens)
        for job, order in all_jobs():
            if job.has(Claim) and not job.has(Result) and order.server == self.api.server_url:
                counted[job.name] = order.allowance
            elif order.day == str(date.today()) and (job.has(Result) or job.name not in counted):
                counted[job.name] = job.spent().total_tokens
        return self._settings.remote.daily_tokens - sum(n for name, n in counted.items() if name != but)

    def _let_go(self, task: Task) -> None:
        job = self._job(task)
        self._admitted.pop(job.name, None)
        if job.has(Order):
            if not job.has(Result):  # another runner may have it now, or nobody wants it
                self._queue.withdraw(job.name)
            job.drop_claim()

    async def _handle(self, handle: str, backend: str, message: Message) -> None:
        claim = message.claim
        assert claim
        job = self._job(claim.task)
        if self._test_mode:
            await self._report(claim.task, Usage())
            await message.reply(f"[test-mode] @{handle} received — {one_line(message.text, 80)}")
            return
        if not (job.has(Claim) or job.has(Result)):
            await self._order(job, claim.task, message)
        # Its instructions and its document are the server's words, which are stored only in the order.
        bare = structs.replace(claim.task, system_instruction="", artifact_context={})
        job.write(structs.replace(claim, task=bare))
        if not job.has(Result):
            self._queue.add_job(self._entry(claim.task), _WORKER)
            log.info(tr("Task {task} runs as {job}.", task=one_line(claim.task.task_id, 40), job=job.name))
        result = await self._result_of(job)
        if result.reply:
            await self._deliver(job, message, result.reply)
        if result.failure:
            raise HiveError(result.failure)

    async def _order(self, job: Job, task: Task, message: Message) -> None:
        engine = self._backends.get(task.backend)
        if engine is None or (engine == BUILDS and task.is_review):
            raise HiveError(
                tr(
                    "This machine has no backend {name} for such a task. `hive status` on it lists those that are enabled.",
                    name=one_line(task.backend, 40),
                )
            )
        earlier = [] if task.is_review else await self.api.get_messages(task.thread_id, None)
        earlier = earlier[: next((at for at, each in enumerate(earlier) if each.id == message.id), 0)]
        if (allowance := min(self._settings.budget.tokens, self._left_today(job.name))) <= 0:
            raise HiveError(
                tr("Today's tokens for this server are spent. Ask tomorrow, or raise remote.daily_tokens.")
            )
        text = re.sub(rf"(?i)^\s*@{re.escape(task.agent_handle)}(?![\w-])[:,]?\s*", "", message.text)
        text = f"Review this document.\n\n{text}" if task.is_review else text
        background = _background(earlier, task.system_instruction if engine else "")
        text, background = (self._redact(printable(each)) for each in (text, background))
        server, today = self.api.server_url, str(date.today())
        job.write(Order(server, self._thread(task), engine, text, background, today, allowance))

    async def _result_of(self, job: Job) -> Result:
        while True:
            # The state is read first: a job writes its result before it ends.
            states = {each.build: each.state for each in await asyncio.to_thread(self._queue.entries)}
            if result := job.read(Result):
                return result
            if states.get(job.name) not in ("queued", "running"):
                log.error(tr("Log: {path}", path=job.folder / "output.log"))
                return Result(failure=tr("The work broke off. The daemon's log on HIVE's machine says more."))
            await asyncio.sleep(POLL_SECONDS)

    async def _deliver(self, job: Job, message: Message, text: str) -> None:
        """Once, even where the server keeps no receipts: a reply that may have been sent is looked for first."""
        assert message.claim
        task, delivery = message.claim.task, job.read(Delivery)
        if task.is_review:  # which ends the task, so the server takes only one
            await message.reply(text)
            return
        while not (delivery and delivery.is_confirmed):
            thread = await self.api.get_messages(task.thread_id, None)
            if not delivery:
                job.write(delivery := Delivery(thread[-1].id if thread else ""))
            start = next((at + 1 for at, each in enumerate(thread) if each.id == delivery.after), 0)
            try:
                if (task.agent_handle, text) not in (
                    (m.author_handle, m.text.strip()) for m in thread[start:]
                ):
                    await message.reply(text)
            except RemoteError as error:
                if not error.may_pass:
                    raise
                await asyncio.sleep(min(self._heartbeat_seconds, 5))
            else:
                job.write(delivery := structs.replace(delivery, is_confirmed=True))
                await self._report(task, job.spent())

    async def _report(self, task: Task, usage: Usage) -> None:
        names = ("task_id", "thread_id", "space_id", "backend", "agent_handle")
        counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        with suppress(RemoteError):  # the work does not depend on it
            await self.api.report_stats({name: getattr(task, name) for name in names} | counts)

    def _job(self, task: Task) -> Job:
        return Job.of(self.api.server_url, task)

    def _thread(self, task: Task) -> str:
        return digest(self.api.server_url, task.thread_id, task.agent_handle)

    def _entry(self, task: Task) -> QueueEntry:
        repository = self._settings.remote.repository if self._backends.get(task.backend) == BUILDS else None
        project = str(Path(repository).expanduser().resolve()) if repository else self._thread(task)
        return QueueEntry(self._job(task).name, one_line(task.agent, 200), project)


def _background(earlier: list[Message], instructions: str) -> str:
    """Each message is one line after a name, so that a build reads no check in it."""
    lines = [
        f"- {one_line(each.author_handle, 40)}: {one_line(each.text, _EARLIER_CHARACTERS)}"
        for each in earlier[-_EARLIER_MESSAGES:]
    ]
    history = "\n".join(["Earlier in the thread, as background:", *lines]) if lines else ""
    return f"{instructions}\n\n{history}".strip()
