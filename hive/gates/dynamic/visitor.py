"""Runs in the sandbox, on the standard library alone: starts a server and requests one page from it."""

import socket
import subprocess
import sys
import time
from http.client import HTTPConnection, HTTPException
from urllib.parse import quote, urlsplit

PORT_TAKEN = 75
_STARTING = 503
_GRACE_SECONDS = 3  # for a command that puts its server in the background and ends


def visit(command: str, url: str, seconds: float, look: str) -> str | int | None:
    """What went wrong, if anything. The shell line `look` is run if the answer is a web page, or leads on.

    The sandbox stops the server when this process ends.
    """
    parts = urlsplit(url)
    host, port = parts.hostname or "127.0.0.1", parts.port or 80
    page = quote(f"{parts.path or '/'}?{parts.query}".removesuffix("?"), safe="%/?&=:@+,;")
    if not _becomes_free(host, port, seconds / 2):
        return PORT_TAKEN
    server = subprocess.Popen(command, shell=True)
    deadline, problem = time.monotonic() + seconds, f"Nothing answered at {url} within {seconds:g} s."
    while (left := deadline - time.monotonic()) > 0:
        connection = HTTPConnection(host, port, timeout=left)
        try:
            connection.request("GET", page)
            response = connection.getresponse()
            body = response.read1(500).decode(errors="replace")
        except (OSError, HTTPException):
            if server.poll() is not None:
                problem = f"The server ended, with status {server.returncode}, before it answered."
                deadline = min(deadline, time.monotonic() + (0 if server.returncode else _GRACE_SECONDS))
        else:
            if response.status < 400:
                if "html" in response.getheader("Content-Type", "") or response.getheader("Location"):
                    connection.close()  # a server may take one client at a time
                    subprocess.run(look, shell=True, check=False)
                return None
            problem = f"GET {url} gave {response.status}.\n{body}"
            if response.status != _STARTING:
                break
        finally:
            connection.close()
        time.sleep(0.05)
    return problem


def _becomes_free(host: str, port: int, seconds: float) -> bool:
    """Where the sandbox shares the machine's loopback, another server must not answer for this one."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            socket.create_connection((host, port), timeout=1).close()
        except OSError:
            return True
        time.sleep(0.2)
    return False


if __name__ == "__main__":
    sys.exit(visit(sys.argv[1], sys.argv[2], float(sys.argv[3]), sys.argv[4]))
