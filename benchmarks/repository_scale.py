"""The same change in a repository and in one ten times its size: prompts, HIVE's own CPU and memory.

python -m benchmarks.repository_scale
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.server import ModelServer
from tests.support.team import IDEA, Team, flags, git

# HIVE's own process, without the tests and installers that it starts.
MEASURED = """
import atexit, resource, sys
def report():
    used = resource.getrusage(resource.RUSAGE_SELF)
    print(f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss // 1024} MiB", file=sys.stderr)
atexit.register(report)
from hive.cli import main
main()
"""


def make_repository(folder, files):
    for number in range(files):
        path = folder / f"part_{number // 50}/module_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            "".join(f"def step_{number}_{n}(value):\n    return value + {n}\n\n\n" for n in range(25))
        )
    for arguments in (["init"], ["add", "--all"], ["commit", "-m", "Start"]):
        git(folder, *arguments)


def main():
    for files in (300, 3000):
        with tempfile.TemporaryDirectory() as work, ModelServer(Team()) as server:
            make_repository(Path(work, "project"), files)
            arguments = ["build", IDEA, "--in", f"{work}/project", "--yes", "--engine", "llm", *flags(server)]
            env = {**os.environ, "HERMES_HOME": f"{work}/home"}
            done = subprocess.run(
                [sys.executable, "-c", MEASURED, *arguments], env=env, capture_output=True, text=True
            )
        if done.returncode:
            sys.exit(done.stderr)
        longest = max(len(seen.text) for seen in server.requests)
        print(f"{files * 100:,} lines: longest prompt {longest:,} characters, {done.stderr.splitlines()[-1]}")


if __name__ == "__main__":
    main()
