"""Reading a line while the live view is drawn. The terminal's own echo would be drawn over."""

import codecs
import os
import re
import select
import termios
import threading
from collections.abc import Callable
from contextlib import suppress

from hive.text import printable

_STDIN, _FLAGS = 0, 3
_KEY = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.)?|.", re.DOTALL)


class Keyboard:
    def __init__(self, on_line: Callable[[str], None]) -> None:
        self.typed, self._on_line = "", on_line
        self._released, self._lock = threading.Event(), threading.RLock()
        self._modes = termios.tcgetattr(_STDIN)
        threading.Thread(target=self._listen, daemon=True).start()

    def release(self) -> None:
        with self._lock, suppress(termios.error, OSError):
            if not self._released.is_set():
                self._released.set()
                if _is_in_foreground():
                    termios.tcsetattr(_STDIN, termios.TCSANOW, self._modes)

    def _listen(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with suppress(termios.error, OSError):  # the terminal has gone
            while not self._released.wait(0.03):
                if data := self._read():
                    self._take(decoder.decode(data))

    def _read(self) -> bytes:
        """A job in the background is stopped if it touches the terminal, and comes back to the shell's modes."""
        with self._lock:
            if self._released.is_set() or not _is_in_foreground():
                return b""
            if (modes := termios.tcgetattr(_STDIN))[_FLAGS] & termios.ICANON:
                modes[_FLAGS] &= ~(termios.ICANON | termios.ECHO)
                modes[-1][termios.VMIN], modes[-1][termios.VTIME] = 1, 0
                termios.tcsetattr(_STDIN, termios.TCSANOW, modes)
            return os.read(_STDIN, 65_536) if select.select([_STDIN], [], [], 0)[0] else b""

    def _take(self, keys: str) -> None:
        """Lines that are pasted together stay together."""
        for key in _KEY.findall(keys):
            if key in ("\x7f", "\b"):
                self.typed = self.typed[:-1]
            elif key in ("\x15", "\x1b"):
                self.typed = ""
            elif len(key) == 1:
                self.typed += printable(key)
        entered, _, self.typed = self.typed.rpartition("\n")
        if entered.strip():
            self._on_line(entered)


def _is_in_foreground() -> bool:
    with suppress(OSError):  # a terminal that does not control this process has no background
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    return True
