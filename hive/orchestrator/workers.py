"""The pool that attempts run on."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context

from hive.attempts.attempt import run_attempt
from hive.attempts.spec import AttemptSpec
from hive.engines.choice import Engines
from hive.roles.services import Services
from hive.storage.records import AttemptResult


class Workers:
    def __init__(self, size: int) -> None:
        self._pool = ThreadPoolExecutor(size, thread_name_prefix="attempt")
        self._running: dict[str, Future[None]] = {}
        self.next_key = ""  # a replay names the attempt that ended next in the original

    def __contains__(self, key: str) -> bool:
        return key in self._running

    def start(self, key: str, attempt: Callable[[], None]) -> None:
        self._running[key] = self._pool.submit(copy_context().run, attempt)

    def perform(self, spec: AttemptSpec, services: Services, engines: Engines) -> AttemptResult:
        """Called on one of the pool's threads. A cluster's pool hands the attempt to another machine."""
        return run_attempt(spec, services, engines)

    def when_idle(self, act: Callable[[], object]) -> None:
        """At once, or from another thread if an attempt that was cut short is still under way."""
        if busy := [future for future in self._running.values() if future.running()]:
            threading.Thread(target=lambda: (wait(busy), act()), daemon=True).start()
        else:
            act()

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
