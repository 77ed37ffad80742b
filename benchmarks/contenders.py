"""HIVE and its peers, each started as its documentation advises, with a fresh home and a cleared environment."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from benchmarks.meter import Meter
from hive.recipes.registries import registry_access
from hive.workspace.processes import Finished
from hive.workspace.sandbox import UNCONFINED, Policy, Sandbox, find_sandbox, toolchain_paths

PACKAGES = {
    "aider": ["aider-chat"],
    "mini": ["mini-swe-agent"],
    "langgraph": ["langgraph", "langgraph-checkpoint-sqlite"],
    "pytest": ["pytest"],  # the Python in which the peers' code and the hidden tests run
}
LAUNCH = Path(__file__).with_name("launch.py").resolve()
# HIVE would hand its coding to any coding CLI that it found on PATH.
_HIVE_PROGRAMS = ("bwrap", "cat", "env", "git", "ln", "ls", "mkdir", "rm", "sh")
_UV = find_uv_bin()  # before any thread starts: its first call is not thread-safe


@dataclass(frozen=True)
class Installs:
    hive: Path  # the virtual environment that has HIVE
    peers: Path  # holds one virtual environment for each of PACKAGES

    def peer(self, name: str) -> Path:
        """Installed from PyPI on first use."""
        folder = self.peers / name
        with FileLock(self.peers / f"{name}.lock"):  # with --jobs, several tasks arrive here together
            if not (folder / "ready").exists():
                create = [_UV, "venv", "-q", "--allow-existing", "-p", sys.executable, str(folder)]
                install = [_UV, "pip", "install", "-q", "--compile-bytecode", "-p", str(folder)]
                subprocess.run(create, check=True)
                subprocess.run([*install, *PACKAGES[name]], check=True)
                (folder / "ready").touch()
        return folder


@dataclass(frozen=True)
class Job:
    words: str  # what the user asks for, examples included
    examples: Mapping[
        str, str
    ]  # the same examples as pytest files, since the peers cannot read them from words
    files: Sequence[str]  # the files that the words name
    folder: Path  # for this run alone
    meter: Meter
    installs: Installs
    seconds: float

    @property
    def project(self) -> Path:
        return self.folder / "project"


@dataclass(frozen=True)
class Cost:
    started: float
    seconds: float
    cpu: float
    peak_kib: int


def sandbox() -> Sandbox:
    return find_sandbox("bubblewrap") or sys.exit(
        "The benchmarks run model-written code. Install bubblewrap."
    )


def cost_of(job: Job) -> Cost:
    return Cost(**json.loads((job.folder / "cost.json").read_text()))


def launch_hive(job: Job, arguments: Sequence[str], program: str = "hive") -> Finished:
    """HIVE confines generated code itself, and needs the registry to install pytest."""
    programs = job.folder / "bin"
    programs.mkdir(parents=True)
    for name in _HIVE_PROGRAMS:
        if found := shutil.which(name):
            (programs / name).symlink_to(found)
    env = registry_access().env | {
        "PATH": str(programs),
        "HIVE_CACHE_DIR": str(job.installs.peers / "hive-cache"),
    }
    command = [str(job.installs.hive / "bin" / program), *arguments]
    return _launch(job, UNCONFINED, command, env, job.folder, ())


def launch_peer(job: Job, name: str, arguments: Sequence[str]) -> Finished:
    """In a repository that holds the examples, with only loopback and no sight of the hidden tests."""
    job.project.mkdir(parents=True, exist_ok=True)
    for path, text in job.examples.items():
        (job.project / path).write_text(text, encoding="utf-8")
    (job.folder / "home").mkdir(exist_ok=True)
    (job.folder / "home/.gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@localhost\n")
    for step in (["init", "-q"], ["add", "."], ["commit", "-q", "--allow-empty", "-m", "Add the examples"]):
        own = {"HOME": str(job.folder / "home"), "PATH": os.defpath}
        subprocess.run(["git", *step], cwd=job.project, env=own, check=True)
    program, tools = job.installs.peer(name) / "bin" / name, job.installs.peer("pytest") / "bin"
    env = {
        "PATH": f"{tools}:{os.defpath}",
        "OPENAI_API_BASE": "{url}",
        "OPENAI_API_KEY": "none",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or both would first wait for a download
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
    }
    readable = toolchain_paths(str(program), str(tools / "python"), sys.executable)
    return _launch(job, sandbox(), [str(program), *arguments], env, job.project, readable)


def _launch(
    job: Job, box: Sandbox, command: list[str], env: dict[str, str], cwd: Path, readable: Sequence[Path]
) -> Finished:
    (job.folder / "home").mkdir(exist_ok=True)
    launcher = [
        sys.executable,
        "-I",
        "-S",
        str(LAUNCH),
        str(job.meter.socket),
        str(job.folder / "cost.json"),
    ]
    finished = box.run(
        [*launcher, *command],
        cwd=cwd,
        env=env | {"HOME": str(job.folder / "home"), "LANG": "C.UTF-8"},
        policy=Policy(
            writable=(job.folder, job.meter.socket.parent), readable=(LAUNCH, *readable), seconds=job.seconds
        ),
    )
    (job.folder / "output.txt").write_text(finished.output, encoding="utf-8")
    return finished


def hive(job: Job) -> bool:
    model = ["--model", job.meter.upstream.model, "--base-url", "{url}"]
    return launch_hive(job, ["build", job.words, "--yes", "--json", "--out", str(job.project), *model]).ok


def aider(job: Job) -> None:
    """It ends in the same way whether or not its tests pass, so it claims nothing."""
    quiet = ["--yes-always", "--no-check-update", "--analytics-disable", "--no-show-model-warnings"]
    tests = ["--auto-test", "--test-cmd", "python -m pytest -q", *(f"--read={path}" for path in job.examples)]
    model = ["--model", f"openai/{job.meter.upstream.model}", "--no-show-release-notes"]
    model += ["--timeout", str(job.seconds)]  # or a slow reply would be asked for, and counted, twice
    # With a model that it does not know, it would pay to summarise a chat that has already ended.
    model += ["--max-chat-history-tokens", "100000"]
    for path in job.files:  # without its folder, aider finds no repository, and tests in the wrong place
        (job.project / path).parent.mkdir(parents=True, exist_ok=True)
    launch_peer(job, "aider", [*model, *quiet, *tests, "--message", job.words, *job.files])


def mini(job: Job) -> bool:
    task = f"{job.words}\n\n`python -m pytest -q` runs the examples."
    record = job.folder / "trajectory.json"
    model = ["--model", f"openai/{job.meter.upstream.model}"]
    model += ["--config", "mini.yaml", "--config", f"model.model_kwargs.timeout={job.seconds}"]
    launch_peer(
        job, "mini", [*model, "--task", task, "--yolo", "--exit-immediately", "--output", str(record)]
    )
    return record.exists() and json.loads(record.read_text())["info"]["exit_status"] == "Submitted"


# Each leaves its work in job.project, and returns whether it says that the work is done.
Contender = Callable[[Job], bool | None]
AGENTS: dict[str, Contender] = {"hive": hive, "aider": aider, "mini": mini}
