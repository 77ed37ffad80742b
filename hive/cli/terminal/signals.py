"""Ctrl-C and SIGTERM, handled at once whichever thread the system hands them to."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def on_stop_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """`handler` may be called twice for the first signal."""
    arrivals, announcer = os.pipe()
    os.set_blocking(announcer, False)
    waker = threading.Thread(target=_wake_main_thread, args=(arrivals,), daemon=True)
    waker.start()
    earlier_announcer = signal.set_wakeup_fd(announcer, warn_on_full_buffer=False)
    earlier = {number: signal.signal(number, handler) for number in _STOPS}
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier_announcer)
        os.close(announcer)
        waker.join()
        os.close(arrivals)
        for number, each in earlier.items():
            signal.signal(number, each)


def _wake_main_thread(arrivals: int) -> None:
    """Only the main thread runs handlers, and it sleeps through a signal that another thread received."""
    while arrived := os.read(arrivals, 1):
        if arrived[0] in _STOPS:
            signal.pthread_kill(threading.main_thread().ident or 0, arrived[0])
            return
