"""Word from a running build for whoever is watching. It is shown, and never stored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    """`opened` names the build, `activity` who is at work, and `output` what a long command last printed."""

    kind: Literal["opened", "activity", "output", "warning"]
    summary: str
    task: str = ""


listener: ContextVar[Callable[[Progress], None] | None] = ContextVar("progress", default=None)


@contextmanager
def listening(on_progress: Callable[[Progress], None]) -> Iterator[None]:
    token = listener.set(on_progress)
    try:
        yield
    finally:
        listener.reset(token)


def publish(progress: Progress) -> None:
    if on_progress := listener.get():
        on_progress(progress)
