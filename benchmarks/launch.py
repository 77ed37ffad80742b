"""launch.py SOCKET COST COMMAND...: run a contender, and write what it cost to the file COST.

It runs inside the contender's network namespace, where it serves the meter's socket on a loopback port.
The port's URL replaces {url} in the command and the environment. Only the standard library is at hand.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path


def pour(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def serve(listener: socket.socket, path: str) -> None:
    while True:
        near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
        far.connect(path)
        for ends in ((near, far), (far, near)):
            threading.Thread(target=pour, args=ends, daemon=True).start()


def main() -> int:
    path, cost_file, *command = sys.argv[1:]
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=(listener, path), daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    env = {name: url if value == "{url}" else value for name, value in os.environ.items()}
    started = time.time()
    child = subprocess.Popen([url if word == "{url}" else word for word in command], env=env)
    _, status, usage = os.wait4(child.pid, 0)
    cost = {"started": started, "seconds": time.time() - started, "cpu": usage.ru_utime + usage.ru_stime}
    Path(cost_file).write_text(json.dumps(cost | {"peak_kib": usage.ru_maxrss}))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main())
