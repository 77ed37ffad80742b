"""What the engine tests share: a meter that keeps a real cap, and a way to call run_engine."""

import os
import subprocess
import sys
from pathlib import Path

from msgspec.structs import replace

from hive.engines.external import run_engine
from hive.engines.records import load_engines
from hive.errors import Stopped
from hive.models.scripted import ScriptedModel
from hive.models.tokens import estimate_request
from hive.models.types import Usage
from hive.settings.schema import Settings
from hive.workspace.sandbox import toolchain_paths

KEY = "sk-the-real-key-0123456789"


class Ledger:
    def __init__(self, tokens=10_000_000):
        self.tokens = tokens
        self.open = 0
        self.settled = []

    @property
    def spent(self):
        return sum(self.settled, Usage())

    async def admit(self, request):
        room = self.tokens - self.spent.total_tokens - estimate_request(request)
        if room <= 0:
            raise Stopped("The budget is spent.")
        self.open += 1
        return replace(request, max_tokens=min(request.max_tokens, room))

    def settle(self, request, usage, *, wasted):
        self.open -= 1
        self.settled.append(usage)


def engine_named(name, record=None):
    def fail(warning):
        raise AssertionError(warning)

    return load_engines(Settings(engines={name: record} if record else {}), fail)[name]


def run_in(folder, engine, *, endpoint, meter, sandbox, prompt="Do the task.", seconds=60):
    tree = folder / "tree"
    subprocess.run(["git", "init", "-q", tree], check=True)
    return run_engine(
        engine,
        prompt=prompt,
        tree=tree,
        scratch=folder / "scratch",
        model=ScriptedModel([]),
        endpoint=endpoint,
        meter=meter,
        headers={"X-Hive-Role": "coder", "X-Hive-Task": "T1"},
        sandbox=sandbox,
        env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        readable=toolchain_paths(sys.executable, "sh"),
        seconds=seconds,
    )
