"""Real `hive` processes without the interpreter's start-up: each is forked from one that has done its imports.

The parent of the forks adopts their orphans (on Linux), so it can tell whether any process outlives one.
"""

import gc
import importlib
import json
import os
import pkgutil
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.savings import collect_garbage_rarely
from tests.support.team import Ran

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_VANISH = 10


class Forks:
    """Runs one command at a time, in this process's present environment."""

    def __enter__(self):
        self._socket, far = socket.socketpair()
        self._answers = self._socket.makefile()
        command = [sys.executable, "-m", __name__, str(far.fileno())]
        root = Path(__file__).parents[2]
        with far:
            self._parent = subprocess.Popen(
                command, pass_fds=[far.fileno()], cwd=root, stdin=subprocess.DEVNULL
            )
        return self

    def __exit__(self, *exception):
        for process in psutil.Process(self._parent.pid).children():
            with suppress(psutil.Error):
                process.kill()
        self._answers.close()
        self._socket.close()
        self._parent.wait()

    def start(self, *arguments, terminal=None, **variables):
        """A `terminal` is the descriptor that it reads from, and shows its progress on."""
        stdout, (progress, stderr) = tempfile.TemporaryFile("w+"), os.pipe()  # noqa: SIM115
        order = {"arguments": list(map(str, arguments)), "environment": {**os.environ, **variables}}
        streams = [stdout.fileno(), *([terminal, terminal] if terminal else [stderr])]
        socket.send_fds(self._socket, [json.dumps(order).encode() + b"\n"], streams)
        os.close(stderr)
        return Fork(self._socket, self._answers, stdout, os.fdopen(progress))

    def run(self, *arguments, **variables):
        return self.start(*arguments, **variables).finish()


class Fork:
    def __init__(self, connection, answers, stdout, stderr):
        self._connection = connection
        self._answers, self._stdout, self._stderr, self._said = answers, stdout, stderr, ""
        self.pid = json.loads(answers.readline())
        self.ended = None
        self.survivors = []  # the command lines of the processes that it left behind

    def next_line(self):
        """Its next line of progress, or "" once it has ended."""
        self._said += (line := self._stderr.readline())
        return line

    def signal(self, number):
        os.kill(self.pid, number)

    def finish(self):
        with self._stdout, self._stderr:
            self._said += self._stderr.read()
            self.ended = time.monotonic()
            self._connection.sendall(b"\n")
            status, self.survivors = json.loads(self._answers.readline())
            self._stdout.seek(0)
            return Ran(status, self._stdout.read(), self._said)


def _serve(connection):
    collect_garbage_rarely()
    _warm_up()
    gc.freeze()  # a collection in a fork would copy every page
    while True:
        order, descriptors, *_ = socket.recv_fds(connection, 1 << 16, 3)
        if not order:
            return
        while not order.endswith(b"\n"):
            order += connection.recv(1 << 16)
        if not (pid := os.fork()):
            connection.close()
            _become_hive(*descriptors, **json.loads(order))
        list(map(os.close, descriptors))
        connection.sendall(b"%d\n" % pid)
        if not connection.recv(1):  # it is reaped only when asked, so that its pid stays safe to signal
            return
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        connection.sendall(json.dumps([status, _survivors()]).encode() + b"\n")


def _warm_up():
    import hive.orchestrator

    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    names = "cli.root cli.session api models.remote models.wires.chat tools.registry tools.file tools.shell tools.git"
    own = [each.name for each in pkgutil.walk_packages(hive.orchestrator.__path__, "hive.orchestrator.")]
    others = (
        "openai.resources.chat httpcore2 anyio._backends._asyncio transitions jinja2 jsonschema tomlkit yaml"
    )
    for name in (*own, *(f"hive.{each}" for each in names.split()), *others.split()):
        with suppress(ImportError):
            importlib.import_module(name)


def _become_hive(stdout, stderr, stdin=0, *, arguments, environment):
    from hive.cli import main

    status = 0
    try:
        os.nice(5)  # whoever aims a signal at it should not have to wait for the processor
        os.dup2(stdin, 0)
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        os.environ.clear()
        os.environ.update(environment)
        sys.argv = ["hive", *arguments]
        main()
    except SystemExit as ending:
        status = int(ending.code or 0)
    except BaseException:
        traceback.print_exc()
        status = 70
    finally:
        os._exit(status)


def _survivors():
    deadline = time.monotonic() + _SECONDS_TO_VANISH
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.005)
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found.append(" ".join(process.cmdline()))
            process.kill()
    return found


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
