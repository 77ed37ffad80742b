"""Run a command whose output is its report: keep all of it in $REPORT, and show the words meant for people.

The report's first line is the folder that it ran in, since the tools give absolute paths.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_DRAIN_SECONDS = 10  # a server that a test left running keeps the pipe open for ever


def shown(line: bytes) -> bytes:
    """Of an event from `go test -json` or Cargo, only its text."""
    if line.startswith((b'{"Time":', b'{"ImportPath":', b'{"reason":')):
        with suppress(ValueError):
            text = str(json.loads(line).get("Output", ""))
            return b"" if text.startswith("=== ") else text.encode(errors="replace")
    return line


def copy(lines: Iterable[bytes]) -> None:
    with Path(os.environ.get("REPORT") or os.devnull).open("wb", buffering=0) as report:
        report.write(os.fsencode(f"{Path.cwd()}\n"))
        for line in lines:
            report.write(line)
            sys.stdout.buffer.write(shown(line))
            sys.stdout.buffer.flush()


def main() -> None:
    process = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    copier = threading.Thread(target=copy, args=(process.stdout,), daemon=True)
    copier.start()
    status = process.wait()
    copier.join(_DRAIN_SECONDS)
    os._exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
