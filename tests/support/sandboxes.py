"""Every sandbox that this machine can run, for tests that hold for all of them."""

import sys
import time

import psutil
import pytest

from hive.workspace.sandbox import find_sandbox

ISOLATED = ["bubblewrap", "landlock"]
CONFINED = [*ISOLATED, "landlock-alone"]
EVERY = [*CONFINED, "none"]


def sandbox_named(name):
    """`landlock-alone` is what a machine that forbids user namespaces gets."""
    found = find_sandbox(name.removesuffix("-alone"))
    if found is None or (name == "landlock" and not found.namespaces):
        pytest.skip(f"{name} does not work on this machine")
    return type(found)(namespaces=False) if name.endswith("-alone") else found


def python(code, *arguments):
    return [sys.executable, "-S", "-c", code, *map(str, arguments)]


def processes_marked(marker):
    return [each for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or [])]


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
