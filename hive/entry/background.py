"""Running a build in a process of its own."""

import subprocess
import sys
import time

from hive.builds.store import Build


def resume_command(build: str) -> list[str]:
    """It calls `api.resume`. `detach` and the daemon both start builds with it."""
    return [sys.executable, "-P", "-m", "hive", "resume", build, "--json"]


def start_in_background(build: Build) -> None:
    """Returns once the child holds the build's lock, so that a `status` which waits cannot miss it."""
    with (build.folder / "output.log").open("ab") as log:
        command = resume_command(build.id)
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    while child.poll() is None and not build.is_running():
        time.sleep(0.05)
