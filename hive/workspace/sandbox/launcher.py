"""Stands between HIVE and one command: confines it, waits for it and kills whatever it leaves.

Run as `python -I -S launcher.py FD`. It starts for every command, so it imports very little, and nothing
from HIVE. FD is a socket, the lifeline. The job arrives on it, a failure to confine goes back on it, and
its closing means "kill everything": the kernel closes it even when HIVE is killed with SIGKILL.

A job holds `argv`, `cwd`, `env` and `memory_mb`, and at most one of:
  `options`   bytes for the program to read from descriptor 3, out of sight of `ps`
  `landlock`  what confine.py needs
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

OPTIONS_DESCRIPTOR = 3


def main(lifeline: int) -> "NoReturn":
    os.set_inheritable(lifeline, False)
    try:
        with open(lifeline, "rb", closefd=False) as stream:
            job = marshal.load(stream)
    except EOFError:
        os._exit(1)
    try:
        if sys.platform == "linux":
            confine.adopt_orphans()
        if job.get("landlock", {}).get("namespaces"):
            confine.enter_namespaces(network=job["landlock"]["network"])
        wakeups, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        child = os.fork()
        if child == 0:
            start(job, lifeline)
    except Exception as error:
        # Also reached in the child: a command that could not be confined is never run.
        os.write(lifeline, str(error).encode(errors="replace"))
        os._exit(125)
    code = wait(child, lifeline, wakeups)
    sweep(child)
    os._exit(code)


def start(job: "dict[str, Any]", lifeline: int) -> "NoReturn":
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.setsid()
    if sys.platform == "linux":
        confine.die_with_parent()
    if "landlock" in job:
        confine.confine(**job["landlock"], memory_mb=job["memory_mb"])
        if job["landlock"]["namespaces"] and (command := os.fork()):
            os.close(lifeline)
            be_init(command)
    if "options" in job:
        options = os.memfd_create("options")
        os.pwrite(options, job["options"], 0)
        os.set_inheritable(os.dup2(options, OPTIONS_DESCRIPTOR), True)
    limit(resource.RLIMIT_CORE, 0)
    if sys.platform == "linux":
        # Unlike RLIMIT_AS, this ignores the address space that V8, Go and the JVM merely reserve.
        limit(resource.RLIMIT_DATA, job["memory_mb"] << 20)
    os.chdir(job["cwd"])
    execute(job["argv"], job["env"])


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
