"""Child processes with a deadline, capped memory and capped output, which leave nothing running."""

import marshal
import os
import re
import selectors
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hive.errors import Interrupted, Stopped
from hive.i18n import tr
from hive.text import one_line

MAX_PROCESSES = 1000
KILLED = 137

Hang = Literal["", "loop", "wait"]

_LAUNCHER = Path(__file__).parent / "sandbox" / "launcher.py"
_WATCH_SECONDS = 1.0
# A survey reads every process on the machine, so it gets rarer as a command gets older.
_FIRST_SURVEY_SECONDS, _LAST_SURVEY_SECONDS, _SURVEYS_PER_AGE = 0.25, 2.0, 10
_WAIT_FACTOR = 5
_GRACE_SECONDS = 1.5
_CHUNK = 1 << 16
_CREDENTIAL = re.compile(
    r"(^|_)(API_?KEY|KEYS?|TOKENS?|SECRETS?|PASSWORD|PASSWD|PASS|PASSPHRASE|CREDENTIALS?|AUTH|PAT|DSN)(_|$)"
    r"|(APIKEY|TOKEN|SECRET|PASSWORD|_PWD)$"
    r"|^(ANTHROPIC|OPENAI|OPENROUTER|DEEPSEEK|GEMINI|GOOGLE|AZURE|AWS|GROQ|MISTRAL|XAI|FIREWORKS|TOGETHER)_",
    re.IGNORECASE,
)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


@dataclass(frozen=True)
class Finished:
    code: int  # 128 + n after signal n, as in a shell
    stdout: str
    stderr: str
    timed_out: bool = False
    truncated: bool = False
    seconds: float = 0.0
    hang: Hang = ""  # why it was ended for its silence; timed_out is then true too
    longest_silence: float = 0.0

    @property
    def output(self) -> str:
        gap = "\n" if self.stdout and self.stderr and not self.stdout.endswith("\n") else ""
        return self.stdout + gap + self.stderr

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out


def scrubbed_environment() -> dict[str, str]:
    """This process's environment, without the variables that look like credentials."""
    return {
        name: value
        for name, value in os.environ.items()
        if not _CREDENTIAL.search(name) and not _URL_WITH_PASSWORD.search(value)
    }


class KillSwitch:
    """Ends, from any thread, the commands that are run inside `with switch.armed():`."""

    pulled = False

    def pull(self) -> None:
        self.pulled = True
        for child in list(_running):
            if child.switch is self:
                child.interrupt()

    @contextmanager
    def armed(self) -> Iterator[None]:
        token = _switch.set(self)
        try:
            yield
        finally:
            _switch.reset(token)


_switch: ContextVar[KillSwitch | None] = ContextVar("kill_switch", default=None)
# No lock guards this, so that a signal handler may call kill_all().
_running: set["_Child"] = set()


def kill_all() -> None:
    """Kill every running command. Each call that was waiting for one raises `Interrupted`."""
    for child in list(_running):
        child.interrupt()


def supervise(
    job: Mapping[str, Any],
    *,
    stdin: str | None,
    seconds: float,
    memory_mb: int,
    output_bytes: int,
    silence_seconds: float | None = None,
    watch: Callable[[str], None] | None = None,
    descriptors: Sequence[int] = (),
) -> Finished:
    """Run a job, as sandbox/launcher.py describes it, until all of its processes are gone."""
    started = time.monotonic()
    deadline, survey = started + seconds, started + _FIRST_SURVEY_SECONDS
    report = started + _WATCH_SECONDS
    with _Child(output_bytes) as child:
        child.start({**job, "memory_mb": memory_mb}, stdin, descriptors)
        hang: Hang = ""
        excess, timed_out = "", False
        while not child.pump(min(deadline, survey, report)):
            now = time.monotonic()
            if now >= survey:
                family = child.descendants()
                excess = _excess(family, memory_mb)
                if silence_seconds is not None:
                    hang = child.silence.judge(now, sum(map(_cpu_seconds, family)), silence_seconds)
                pause = (now - started) / _SURVEYS_PER_AGE
                survey = now + min(max(pause, _FIRST_SURVEY_SECONDS), _LAST_SURVEY_SECONDS)
            timed_out = now >= deadline or bool(hang)
            if timed_out or excess or child.interrupted:
                break
            if now >= report:
                report = now + _WATCH_SECONDS
                if watch:
                    watch(child.latest.last_line())
        child.silence.end(time.monotonic())
    if child.interrupted:
        raise Interrupted(tr("Interrupted while a command was running."))
    if child.complaint:
        raise cannot_start(child.complaint.decode(errors="replace"))
    code = child.process.returncode
    return Finished(
        code=KILLED if timed_out or excess else code if code >= 0 else 128 - code,
        stdout=child.stdout.text(),
        stderr=child.stderr.text() + excess,
        timed_out=timed_out,
        truncated=bool(child.stdout.dropped or child.stderr.dropped),
        seconds=time.monotonic() - started,
        hang=hang,
        longest_silence=child.silence.longest,
    )


def cannot_start(reason: str) -> Stopped:
    return Stopped(tr("The sandbox could not start: {reason}. Run `hive doctor`.", reason=reason))


class _Capture:
    """The start and the end of a stream."""

    def __init__(self, limit: int) -> None:
        self._head = limit * 2 // 5
        self._limit = limit
        self._kept = bytearray()
        self.dropped = 0

    def extend(self, data: bytes) -> None:
        self._kept += data
        if (surplus := len(self._kept) - self._limit) > 0:
            del self._kept[self._head : self._head + surplus]
            self.dropped += surplus

    def text(self) -> str:
        gap = f"\n[… {self.dropped} bytes left out …]\n".encode() if self.dropped else b""
        return (self._kept[: self._head] + gap + self._kept[self._head :]).decode(errors="replace")

    def last_line(self) -> str:
        lines = self._kept[-2000:].decode(errors="replace").splitlines()
        return next(filter(None, (one_line(line, 500) for line in reversed(lines))), "")


class _Silence:
    """The time since a command last wrote, by the clock and by the processor."""

    def __init__(self, now: float) -> None:
        self.longest = 0.0
        self._since = now
        self._cpu_total: float | None = None
        self._cpu_used = 0.0

    def end(self, now: float) -> None:
        self.longest = max(self.longest, now - self._since)
        self._since, self._cpu_total, self._cpu_used = now, None, 0.0

    def judge(self, now: float, cpu_total: float, limit: float) -> Hang:
        # The total falls when a process ends without being waited for.
        if self._cpu_total is not None:
            self._cpu_used += max(cpu_total - self._cpu_total, 0)
        self._cpu_total = cpu_total
        # The clock alone would blame a command for a busy machine, and the processor alone for many cores.
        if min(now - self._since, self._cpu_used) >= limit:
            return "loop"
        return "wait" if now - self._since >= limit * _WAIT_FACTOR else ""


class _Child:
    """A launcher and its pipes. It kills the command when the lifeline closes, for whatever reason."""

    process: subprocess.Popen[bytes]

    def __init__(self, output_bytes: int) -> None:
        self.stdout, self.stderr = _Capture(output_bytes), _Capture(output_bytes)
        self.latest = self.stdout
        self.silence = _Silence(time.monotonic())
        self.complaint = bytearray()
        self.switch = _switch.get()
        self.interrupted = False
        self._lifeline, self._far_end = socket.socketpair()
        self._selector = selectors.PollSelector()
        self._unsent = memoryview(b"")

    def __enter__(self) -> "_Child":
        _running.add(self)
        if self.switch and self.switch.pulled:
            self.interrupt()
        return self

    def __exit__(self, *_: object) -> None:
        _running.discard(self)
        with self._lifeline, self._far_end, self._selector:
            if not hasattr(self, "process"):
                return
            self._hang_up()
            with self.process:
                if not self.pump(time.monotonic() + _GRACE_SECONDS):
                    self._kill_by_force()

    def start(self, job: dict[str, Any], stdin: str | None, descriptors: Sequence[int]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-X", "utf8", _LAUNCHER, str(self._far_end.fileno())],
            bufsize=0,
            stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[self._far_end.fileno(), *descriptors],
            cwd="/",
            env={name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
            start_new_session=True,
        )
        self._far_end.close()
        assert self.process.stdout and self.process.stderr
        self._selector.register(self._lifeline, selectors.EVENT_READ, self.complaint)
        self._selector.register(self.process.stdout, selectors.EVENT_READ, self.stdout)
        self._selector.register(self.process.stderr, selectors.EVENT_READ, self.stderr)
        if self.process.stdin and stdin is not None:
            self._unsent = memoryview(stdin.encode(errors="replace"))
            os.set_blocking(self.process.stdin.fileno(), False)
            self._selector.register(self.process.stdin, selectors.EVENT_WRITE)
        with suppress(ConnectionError):
            self._lifeline.sendall(marshal.dumps(job))

    def pump(self, until: float) -> bool:
        """Move data until the given time. True once the launcher has ended and its pipes are empty."""
        while True:
            ended = self._lifeline not in self._selector.get_map()
            ready = self._selector.select(0 if ended else max(until - time.monotonic(), 0))
            if ended and not ready:
                return True
            for key, _ in ready:
                if not (self._send(key.fd) if key.data is None else self._receive(key)):
                    self._selector.unregister(key.fileobj)
                    if key.data is None and self.process.stdin:
                        self.process.stdin.close()
            if not ended and time.monotonic() >= until:
                return self._lifeline not in self._selector.get_map()
            if time.monotonic() >= until + _GRACE_SECONDS:
                return True  # something that escaped an unconfined run still writes

    def _send(self, descriptor: int) -> bool:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent[:_CHUNK]) :]
        except BrokenPipeError:
            return False
        return bool(self._unsent)

    def _receive(self, key: selectors.SelectorKey) -> bool:
        try:
            data = os.read(key.fd, _CHUNK)
        except ConnectionResetError:
            return False
        key.data.extend(data)
        if data and isinstance(key.data, _Capture):
            self.latest = key.data
            self.silence.end(time.monotonic())
        return bool(data)

    def interrupt(self) -> None:
        self.interrupted = True
        self._hang_up()

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def descendants(self) -> list[Any]:
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def _kill_by_force(self) -> None:
        import psutil

        for process in self.descendants():
            with suppress(psutil.Error):
                process.kill()
        self.process.kill()


def _excess(family: list[Any], memory_mb: int) -> str:
    """The limit that the processes break together, if any, worded for whoever reads their output."""
    if len(family) > MAX_PROCESSES:
        return f"\n[killed: more than {MAX_PROCESSES} processes]\n"
    # Resident size is cheap to read but counts shared pages many times, so it only raises the question.
    if all(sum(_memory(each, exact) for each in family) > memory_mb << 20 for exact in (False, True)):
        return f"\n[killed: more than {memory_mb} MB of memory]\n"
    return ""


def _cpu_seconds(process: Any) -> float:
    """With that of the children that it has waited for."""
    import psutil

    with suppress(psutil.Error):
        times = process.cpu_times()
        return float(times.user + times.system + times.children_user + times.children_system)
    return 0.0


def _memory(process: Any, exact: bool) -> int:
    import psutil

    if exact:
        with suppress(psutil.Error, AttributeError):
            return int(process.memory_full_info().pss)
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0
