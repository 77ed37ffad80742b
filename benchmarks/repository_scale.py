"""The same one-task change in repositories of three sizes: prompts, shell calls, and HIVE's own CPU and memory.

python -m benchmarks.repository_scale
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.support.repositories import SUB, repository, subtraction
from tests.support.server import ModelServer, Say
from tests.support.team import ADD, TEST_ADD, flags

SIZES = ((300, 100), (5000, 100), (20_000, 28))  # files, and lines in each

# HIVE's process and its git commands, less whatever runs in the sandbox.
MEASURED = """
import atexit, resource, sys
from hive.workspace.sandbox import Sandbox

def cpu(who):
    used = resource.getrusage(who)
    return used.ru_utime + used.ru_stime

sandboxed, run = 0, Sandbox.run

def timed(*arguments, **options):
    global sandboxed
    before = cpu(resource.RUSAGE_CHILDREN)
    done = run(*arguments, **options)
    sandboxed += cpu(resource.RUSAGE_CHILDREN) - before
    return done

def report():
    own, git = cpu(resource.RUSAGE_SELF), cpu(resource.RUSAGE_CHILDREN) - sandboxed
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{own + git:.1f} s of CPU ({git:.1f} s of it git's), {memory} MiB", file=sys.stderr)

Sandbox.run = timed
atexit.register(report)
from hive.cli import main
main()
"""


def contents(files, lines):
    found = {"requirements.txt": "pytest\n", "calc.py": ADD, "tests/test_calc.py": TEST_ADD}
    for number in range(files):
        steps = (f"def step_{number}_{n}(value):\n    return value + {n}\n\n\n" for n in range(lines // 4))
        found[f"part_{number // 50}/module_{number}.py"] = "".join(steps)
    return found


def change(work):
    """The Coder looks around with the shell, and then writes with a tool."""
    commands = ["ls tests", *(f"echo {n}" for n in range(3)), *(f"echo '# {n}' >> calc.py" for n in range(3))]
    calls = [("shell_exec", {"command": command}) for command in commands]
    calls.append(("file_write", {"path": "calc.py", "content": ADD + SUB}))
    replies, times = iter([*(Say(calls=[call]) for call in calls), "Done."]), []

    def coder(seen):
        times.append(time.monotonic())
        return next(replies)

    with ModelServer(subtraction(coder=coder)) as server:
        arguments = [
            "build",
            "Add sub(a, b).",
            "--in",
            f"{work}/project",
            "--yes",
            "--engine",
            "llm",
            *flags(server),
        ]
        env = {**os.environ, "HERMES_HOME": f"{work}/home"}
        done = subprocess.run(
            [sys.executable, "-c", MEASURED, *arguments], env=env, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(done.stderr)
    turns = [later - earlier for earlier, later in pairwise(times)]
    return (
        f"longest prompt {max(len(seen.text) for seen in server.requests):,} characters, "
        f"a shell turn {median(turns[1:4]):.2f} s, or {median(turns[4:7]):.2f} s if it writes, "
        f"{done.stderr.splitlines()[-1]}"
    )


def main():
    for files, lines in SIZES:
        with tempfile.TemporaryDirectory() as work:
            repository(Path(work, "project"), contents(files, lines))
            for turn in ("first", "again"):
                print(f"{files:,} files, {files * lines:,} lines, {turn}: {change(work)}", flush=True)


if __name__ == "__main__":
    main()
