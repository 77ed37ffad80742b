"""The pool that attempts run on."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from hive.orchestrator.attempt import run_attempt
from hive.orchestrator.job import Job
from hive.storage.records import AttemptResult


class Workers:
    def __init__(self, size: int) -> None:
        self._pool = ThreadPoolExecutor(size, thread_name_prefix="attempt")
        self._running: dict[str, Future[None]] = {}
        self.next_key = ""  # a replay names the attempt that ended next in the original

    def __contains__(self, key: str) -> bool:
        return key in self._running

    def start(self, key: str, attempt: Callable[[], None]) -> None:
        self._running[key] = self._pool.submit(attempt)

    def perform(self, job: Job) -> AttemptResult:
        """Called on one of the pool's threads. A cluster's pool hands the job to another machine."""
        return run_attempt(job)

    def next_ended(self) -> str:
        """Wait for any one attempt. Whatever stopped it is raised here."""
        if (key := self.next_key) not in self._running:
            done, _ = wait(self._running.values(), return_when=FIRST_COMPLETED)
            key = next(key for key, future in self._running.items() if future in done)
        self._running.pop(key).result()
        return key

    def close(self, *, patiently: bool) -> None:
        """With patience, running attempts first store what they have paid for."""
        self._pool.shutdown(wait=patiently, cancel_futures=True)
