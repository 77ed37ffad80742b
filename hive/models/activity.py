"""What a model is doing while its reply streams in, for whoever shows that."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hive.models.backend import Piece
from hive.models.tokens import estimate_tokens
from hive.models.types import OnText

OnActivity = Callable[[bool, int], None]  # whether it is thinking, and about how many tokens it has made

_SECONDS_BETWEEN_REPORTS = 1
_watcher: ContextVar[OnActivity | None] = ContextVar("activity", default=None)


@contextmanager
def watching(on_activity: OnActivity) -> Iterator[None]:
    token = _watcher.set(on_activity)
    try:
        yield
    finally:
        _watcher.reset(token)


class Arrivals:
    """Follows the pieces of one try."""

    def __init__(self, on_text: OnText | None) -> None:
        self.began = self.latest = time.monotonic()
        self.tokens = 0
        self._on_text, self._has_shown = on_text, False
        self._reported: tuple[bool | None, float] = (None, 0.0)

    def take(self, piece: Piece) -> None:
        self.latest, thinking = time.monotonic(), piece.kind == "thought"
        self.tokens += estimate_tokens(piece.text)
        if self._on_text and piece.kind == "text" and (self._has_shown or piece.text.strip()):
            self._has_shown = True
            self._on_text(piece.text)
        was_thinking, when = self._reported
        if (watcher := _watcher.get()) and (
            thinking != was_thinking or self.latest - when >= _SECONDS_BETWEEN_REPORTS
        ):
            self._reported = thinking, self.latest
            watcher(thinking, self.tokens)

    def finish(self, text: str) -> None:
        if self._on_text and text and not self._has_shown:  # it came in one piece
            self._on_text(text)

    def abandon(self) -> None:
        if self._on_text and self._has_shown:
            self._on_text("\n")  # the next try starts again from its first word
