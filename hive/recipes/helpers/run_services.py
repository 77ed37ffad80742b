"""Starts servers, runs a command beside them, and stops them: `python -I run_services.py SERVERS COMMAND...`

SERVERS is a JSON list of services, each with its `program`. This runs inside the sandbox, perhaps on a
project's own older Python, so it uses only the standard library.
"""

from __future__ import annotations

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

SERVICE_FAILED = 213  # no shell, signal or common test runner gives this status

_START_SECONDS = 90
_STOP_SECONDS = 5
# A server's own log is the proof: an answer on its port could come from another.
_READY = b"ready to accept connections"
# The data is thrown away, and shared memory in files goes with it.
_POSTGRES_SETTINGS = """
listen_addresses = 'localhost, 127.0.0.1'
unix_socket_directories = ''
dynamic_shared_memory_type = mmap
fsync = off
synchronous_commit = off
full_page_writes = off
timezone = 'UTC'
"""


class NotStarted(Exception):
    pass


def main(servers: list[dict[str, Any]], argv: list[str]) -> int:
    with ExitStack() as cleanup:
        for server in servers:
            try:
                _start(server, cleanup)
            except (NotStarted, OSError) as error:
                print(f"The service {server['name']} did not start: {error}", file=sys.stderr)
                return SERVICE_FAILED
        try:
            code = subprocess.call(argv)
        except OSError as error:
            print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
            return 127 if isinstance(error, FileNotFoundError) else 126
    return code if code >= 0 else 128 - code


def is_taken(port: int) -> bool:
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def _start(server: dict[str, Any], cleanup: ExitStack) -> None:
    if not 0 < server["port"] < 65536:
        raise NotStarted(f"{server['port']} is not a port.")
    if is_taken(server["port"]):
        raise NotStarted(f"port {server['port']} is in use, and the tests must not reach another server.")
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix=server["name"] + "-")))
    log = cleanup.enter_context((folder / "log").open("ab"))
    postgres = server["name"] == "postgres"
    command = _prepare_postgres(server, folder, log) if postgres else _prepare_redis(server, folder)
    process = _spawn(command, folder, log)
    cleanup.callback(_stop, process, signal.SIGQUIT if postgres else signal.SIGKILL)
    deadline = time.monotonic() + _START_SECONDS
    while _READY not in (folder / "log").read_bytes().lower():
        if process.poll() is not None or time.monotonic() > deadline:
            raise _failure(folder)
        time.sleep(0.02)


def _spawn(command: list[str], folder: Path, log: IO[bytes], stdin: bytes = b"") -> subprocess.Popen[bytes]:
    # The tests' variables, such as PGDATA or a locale that is not installed, must not steer a server.
    env = {"PATH": os.defpath, "LC_ALL": "C", "HOME": str(folder), "TMPDIR": str(folder)}
    (folder / "input").write_bytes(stdin)
    with (folder / "input").open("rb") as source:
        return subprocess.Popen(
            command, cwd=folder, env=env, stdin=source, stdout=log, stderr=log, start_new_session=True
        )


def _prepare_postgres(server: dict[str, Any], folder: Path, log: IO[bytes]) -> list[str]:
    def run(command: list[str], stdin: str = "") -> None:
        if _spawn(command, folder, log, stdin.encode()).wait():
            raise _failure(folder)

    program, data = server["program"], str(folder / "data")
    initdb = str(Path(program).with_name("initdb"))
    # Any password is accepted, so tests that bring one of their own work too.
    run([initdb, "-D", data, f"--username={server['user']}", "--auth=trust", "--encoding=UTF8", "--no-sync"])
    with Path(data, "postgresql.conf").open("a") as settings:
        settings.write(_POSTGRES_SETTINGS)
    if server["database"] != "postgres":
        name = server["database"].replace('"', '""')
        single = [program, "--single", "-D", data, "-c", "exit_on_error=on", "postgres"]
        run(single, f'CREATE DATABASE "{name}"\n')
    return [program, "-D", data, "-p", str(server["port"])]


def _prepare_redis(server: dict[str, Any], folder: Path) -> list[str]:
    def quoted(text: str) -> str:
        return '"' + "".join(f"\\x{byte:02x}" for byte in text.encode()) + '"'

    lines = [f"port {server['port']}", "bind 127.0.0.1", 'save ""']
    if server["password"] and server["user"] in ("", "default"):
        lines.append(f"requirepass {quoted(server['password'])}")
    elif server["password"]:
        lines.append(f"user {quoted(server['user'])} on {quoted('>' + server['password'])} ~* &* +@all")
    (folder / "redis.conf").write_text("\n".join(lines) + "\n")
    return [server["program"], str(folder / "redis.conf")]


def _failure(folder: Path) -> NotStarted:
    return NotStarted("its log ends:\n" + (folder / "log").read_text(errors="replace")[-4000:].strip())


def _stop(process: subprocess.Popen[bytes], how: signal.Signals) -> None:
    """SIGKILL would leave PostgreSQL's System V memory behind, where there is no namespace to take it."""
    process.send_signal(how)
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1]), sys.argv[2:]))
