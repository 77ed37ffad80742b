"""Helpers for tests of the daemon."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
from click.testing import CliRunner

from hive.cli.root import cli
from hive.daemon import HiveDaemon
from hive.daemon.control import daemon_status, foreground_command


def hive(*arguments, status=0):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def run_cycles(count, **options):
    asyncio.run(HiveDaemon(cycle_seconds=0.001, **options).start(max_cycles=count))


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.03)
    return value


def queue_states():
    return {entry.build: entry.state for entry in daemon_status().queue}


@contextmanager
def daemon_process(script=None, **environment):
    """The real `hive start --foreground`, or a script that stands for it. Killed when the block ends."""
    command = [sys.executable, "-c", script] if script else foreground_command()
    with subprocess.Popen(command, env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def forked_daemon(forks, **environment):
    """As `daemon_process`, without the interpreter's start-up."""
    fork = forks.start("start", "--foreground", **environment)
    try:
        yield fork
    finally:
        if fork.ended is None:
            fork.signal(signal.SIGKILL)
            fork.finish()


def status_at_its_end(fork):
    eventually(lambda: psutil.Process(fork.pid).status() == psutil.STATUS_ZOMBIE)
    return fork.finish().status
