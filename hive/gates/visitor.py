"""Runs in the sandbox, on the standard library alone: starts a server and requests one page from it."""

import subprocess
import sys
import time
import urllib.error
import urllib.request


def visit(command: str, url: str, seconds: float) -> str | None:
    """What went wrong, if anything. The sandbox stops the server when this process ends."""
    server = subprocess.Popen(command, shell=True)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if server.poll() is not None:
            return f"The server ended, with status {server.returncode}, before it answered."
        try:
            with opener.open(url, timeout=seconds) as page:
                page.read(65536)
        except urllib.error.HTTPError as error:
            return f"GET {url} gave {error.code}."
        except OSError:
            time.sleep(0.1)
        else:
            return None
    return f"Nothing answered at {url} within {seconds:g} s."


if __name__ == "__main__":
    sys.exit(visit(sys.argv[1], sys.argv[2], float(sys.argv[3])))
