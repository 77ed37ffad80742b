"""Stands between HIVE and one command: confines it, waits for it and kills whatever it leaves.

Run as `python -I -S launcher.py FD`. It starts for every command, so it imports very little, and nothing
from HIVE. FD is a socket, the lifeline. The job arrives on it, a failure to confine goes back on it, and
its closing means "kill everything": the kernel closes it even when HIVE is killed with SIGKILL.

A job holds `argv`, `cwd`, `env` and `memory_mb`, and at most one of:
  `bubblewrap`  options for bwrap, which reads them from a descriptor, out of sight of `ps`
  `landlock`    what confine.py needs
With namespaces, also:
  `files`       contents that the command sees in place of some files
  `user`        the number by which it knows its user and its group
  `listen`      addresses and ports in its network, whose sockets go to the descriptor `relay`
"""

import marshal
import os
import resource
import select
import signal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from hive.workspace.sandbox import confine
elif sys.platform == "linux":
    sys.path.append(os.path.dirname(__file__))  # noqa: PTH120
    import confine


def main(lifeline: int) -> "NoReturn":
    os.set_inheritable(lifeline, False)
    try:
        with open(lifeline, "rb", closefd=False) as stream:
            invocation = marshal.load(stream)
    except EOFError:
        os._exit(1)
    child = 0
    try:
        if sys.platform == "linux":
            confine.adopt_orphans()
        landlock = invocation.get("landlock", {})
        if landlock.get("namespaces"):
            confine.enter_namespaces(network=landlock["network"], seen_as=invocation.get("user"))
            if "relay" in invocation:
                confine.send_listeners(invocation["listen"], invocation.pop("relay"))
        wakeups, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        pause = Pause(invocation) if "relay" in invocation else None
        child = os.fork()
        if child == 0:
            start(invocation, lifeline)
        if pause:
            pause.open_network()
    except Exception as error:
        # Also reached in the child: a command that could not be confined is never run.
        os.write(lifeline, str(error).encode(errors="replace"))
        if child:
            sweep(child)
        os._exit(125)
    code = wait(child, lifeline, wakeups)
    sweep(child)
    os._exit(code)


class Pause:
    """Holds bwrap between making the command's network and starting the command."""

    def __init__(self, invocation: "dict[str, Any]") -> None:
        self._job = invocation
        self._news, self._told = os.pipe()
        self._awaited, self._go = os.pipe()
        os.set_inheritable(invocation["relay"], False)
        os.set_inheritable(self._told, True)
        os.set_inheritable(self._awaited, True)
        invocation["argv"][1:1] = ["--info-fd", str(self._told), "--block-fd", str(self._awaited)]

    def open_network(self) -> None:
        import json

        os.close(self._told)
        news = b""
        while b"}" not in news:
            if not (more := os.read(self._news, 4096)):
                return  # bwrap has failed, and says why
            news += more
        confine.join_network(json.loads(news)["child-pid"])
        confine.send_listeners(self._job["listen"], self._job["relay"])
        os.write(self._go, b"+")


def start(invocation: "dict[str, Any]", lifeline: int) -> "NoReturn":
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.setsid()
    if sys.platform == "linux":
        confine.die_with_parent()
    if "landlock" in invocation:
        confine.confine(
            **invocation["landlock"],
            files=invocation["files"],
            cwd=invocation["cwd"],
            memory_mb=invocation["memory_mb"],
        )
        if invocation["landlock"]["namespaces"] and (command := os.fork()):
            os.close(lifeline)
            be_init(command)
    if "bubblewrap" in invocation:
        options = ["--args", in_memory(invocation["bubblewrap"])]
        for path, content in invocation["files"].items():
            options += ["--ro-bind-data", in_memory(content), path]
        invocation["argv"][1:1] = options
    limit(resource.RLIMIT_CORE, 0)
    if sys.platform == "linux":
        # Unlike RLIMIT_AS, this ignores the address space that V8, Go and the JVM merely reserve.
        limit(resource.RLIMIT_DATA, invocation["memory_mb"] << 20)
    os.chdir(invocation["cwd"])
    execute(invocation["argv"], invocation["env"])


def in_memory(content: bytes) -> str:
    """The number of a descriptor from which the next program can read these bytes."""
    descriptor = os.memfd_create("hive", 0)
    os.pwrite(descriptor, content, 0)
    return str(descriptor)


def execute(argv: list[str], env: dict[str, str]) -> "NoReturn":
    """Like os.execvpe, which imports a module on the way: by now, Python's own files may be out of reach."""
    folders = [""] if "/" in argv[0] else env.get("PATH", os.defpath).split(":")
    code, reason = 127, "not found"
    for program in (os.path.join(folder, argv[0]) for folder in folders):  # noqa: PTH118
        try:
            os.execve(program, argv, env)
        except OSError as error:
            if not isinstance(error, FileNotFoundError) and os.path.lexists(program):
                code, reason = 126, str(error.strerror)
    os.write(2, os.fsencode(f"{argv[0]}: {reason}\n"))
    os._exit(code)


def limit(kind: int, amount: int) -> None:
    _, ceiling = resource.getrlimit(kind)
    if ceiling != resource.RLIM_INFINITY:
        amount = min(amount, ceiling)
    resource.setrlimit(kind, (amount, amount))


def be_init(command: int) -> "NoReturn":
    """Be process 1 of the namespace. When it ends, the kernel kills the rest."""
    while True:
        pid, status = os.wait()
        if pid == command:
            os._exit(exit_code(status))


def wait(child: int, lifeline: int, wakeups: int) -> int:
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    events = select.poll()
    events.register(lifeline, select.POLLIN)
    events.register(wakeups, select.POLLIN)
    while lifeline not in dict(events.poll()) and set(os.read(wakeups, 4096)) == {signal.SIGCHLD}:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return exit_code(ended[1])
    return 128 + signal.SIGKILL


def exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def sweep(child: int) -> None:
    """Kill children until there are none. Each one's own children become ours when it dies."""
    kill(-child)
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in confine.children() if sys.platform == "linux" else [child]:
                    kill(-pid)
                    kill(pid)
                select.select([], [], [], 0.001)
    except ChildProcessError:
        return


def kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return


if __name__ == "__main__":
    main(int(sys.argv[1]))
