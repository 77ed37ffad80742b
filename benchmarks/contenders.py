"""HIVE and its peers, each started as its documentation advises, with a fresh home and a cleared environment."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock
from uv import find_uv_bin

from benchmarks.meter import Meter
from hive.errors import Stopped
from hive.recipes.cache import digest
from hive.recipes.checkouts import PYTHON, Checkout
from hive.recipes.registries import is_outage, registry_access
from hive.recipes.services import with_services
from hive.storage.files import write_json
from hive.text import one_line
from hive.workspace.processes import Finished
from hive.workspace.sandbox import UNCONFINED, Policy, Sandbox, find_sandbox, toolchain_paths

PACKAGES = {
    "aider": ["aider-chat"],
    "mini": ["mini-swe-agent~=2.4.0"],
    "langgraph": ["langgraph", "langgraph-checkpoint-sqlite"],
    "pytest": ["pytest"],  # the Python in which the peers' code runs, where there is no repository
}
LAUNCH = Path(__file__).with_name("launch.py").resolve()
# HIVE would hand its coding to any coding CLI that it found on PATH.
_HIVE_PROGRAMS = """bwrap cat env git ln ls mkdir rm sh cc make micromamba mamba conda node npm npx go gofmt
cargo cargo-clippy cargo-fmt clippy-driver rustc rustdoc rustfmt java javac mvn"""
# Toolchains and registry settings, which HIVE would otherwise look for in its fresh home.
_IN_USERS_HOME = {
    "CARGO_HOME": ".cargo",
    "GOENV": ".config/go/env",
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "PYENV_ROOT": ".pyenv",
    "RUSTUP_HOME": ".rustup",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
}
_HIVE_MEMORY_MB = 16_384  # for all of its commands together, each of which it limits itself
_REPLY_SECONDS = 86_400  # or a slow reply would be asked for, and counted, twice
# Its own bound is in dollars, which an unknown model never reaches. This one is from its SWE-bench settings.
_MINI_STEPS = 250
_MINI_COMMAND_SECONDS = 600  # as long as HIVE waits. The default of 30 would end many a compilation.
_UV = find_uv_bin()  # before any thread starts: its first call is not thread-safe


@dataclass(frozen=True)
class Installs:
    hive: Path  # the virtual environment that has HIVE
    peers: Path  # holds one virtual environment for each of PACKAGES

    @property
    def cache(self) -> Path:
        """HIVE's, which outlasts the runs."""
        return self.peers / "hive-cache"

    def programs(self) -> Path:
        """HIVE's PATH. It is the same for every run, since a cached recipe records where its programs are."""
        found = {name: path for name in _HIVE_PROGRAMS.split() if (path := shutil.which(name))}
        folder = self.peers / "programs" / digest(found)
        folder.mkdir(parents=True, exist_ok=True)
        for name, path in found.items():
            with suppress(FileExistsError):
                (folder / name).symlink_to(path)
        return folder

    def peer(self, name: str) -> Path:
        """Installed from PyPI on first use."""
        folder = self.peers / name
        with FileLock(self.peers / f"{name}.lock"):  # with --jobs, several tasks arrive here together
            if not (folder / "ready").exists():
                create = [_UV, "venv", "-q", "--allow-existing", "-p", sys.executable, str(folder)]
                install = [_UV, "pip", "install", "-q", "--compile-bytecode", "-p", str(folder)]
                if subprocess.call(create) or subprocess.call([*install, *PACKAGES[name]]):
                    raise Stopped(f"{name} could not be installed")
                (folder / "ready").touch()
        return folder


@dataclass(frozen=True)
class Job:
    words: str  # what the user asks for, examples included
    examples: Mapping[str, str]  # the same as pytest files, since the peers cannot read them from words
    files: Sequence[str]  # the files that the words name
    folder: Path  # for this run alone
    meter: Meter
    installs: Installs
    seconds: float
    notes: list[str] = field(default_factory=list)  # for the report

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


def launch_hive(
    job: Job, arguments: Sequence[str], program: str = "hive", stdin: str | None = None
) -> Finished:
    """HIVE confines generated code itself, and needs the registries to set projects up."""
    env = {name: os.environ.get(name) or str(Path.home() / path) for name, path in _IN_USERS_HOME.items()}
    env |= registry_access().env
    env |= {"PATH": str(job.installs.programs()), "HIVE_CACHE_DIR": str(job.installs.cache)}
    command = _launcher(job, str(job.installs.hive / "bin" / program), *arguments)
    return _launch(job, UNCONFINED, command, env, job.folder, Policy(memory_mb=_HIVE_MEMORY_MB), stdin)


def launch_peer(job: Job, name: str, arguments: Sequence[str], checkout: Checkout | None = None) -> Finished:
    """With only loopback and no sight of the withheld tests: in the checkout, or else beside the examples."""
    programs = job.installs.peer(name) / "bin"
    # Isolated, so that the project's modules cannot stand in for the peer's own.
    command = _launcher(job, str(programs / "python"), "-I", str(programs / name), *arguments)
    if checkout:
        env, cwd = checkout.env, checkout.folder
        policy = replace(checkout.policy, unprivileged=bool(checkout.services))
        command = with_services(checkout.services, command, PYTHON)
    else:
        _commit_examples(job)
        tools = job.installs.peer("pytest") / "bin"
        env, cwd = {"PATH": f"{tools}:{os.defpath}"}, job.project
        policy = Policy(readable=toolchain_paths(str(tools / "python")))
    env = env | {
        "OPENAI_API_BASE": "{url}",
        "OPENAI_API_KEY": "none",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or both would first wait for a download
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
    }
    policy = replace(
        policy,
        writable=(*policy.writable, job.folder, job.meter.socket.parent),
        readable=(*policy.readable, LAUNCH, *toolchain_paths(str(programs / name), PYTHON)),
    )
    return _launch(job, sandbox(), command, env, cwd, policy)


def _commit_examples(job: Job) -> None:
    job.project.mkdir(parents=True, exist_ok=True)
    for path, text in job.examples.items():
        (job.project / path).write_text(text, encoding="utf-8")
    (job.folder / "home").mkdir(exist_ok=True)
    (job.folder / "home/.gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@localhost\n")
    for step in (["init", "-q"], ["add", "."], ["commit", "-q", "--allow-empty", "-m", "Add the examples"]):
        own = {"HOME": str(job.folder / "home"), "PATH": os.defpath}
        subprocess.run(["git", *step], cwd=job.project, env=own, check=True)


def _launcher(job: Job, *command: str) -> list[str]:
    return [PYTHON, "-I", "-S", str(LAUNCH), str(job.meter.socket), str(job.folder / "cost.json"), *command]


def _launch(
    job: Job,
    box: Sandbox,
    command: list[str],
    env: dict[str, str],
    cwd: Path,
    policy: Policy,
    stdin: str | None = None,
) -> Finished:
    (job.folder / "home").mkdir(exist_ok=True)
    env = {"HOME": str(job.folder / "home"), "LANG": "C.UTF-8"} | env
    finished = box.run(command, cwd=cwd, env=env, policy=replace(policy, seconds=job.seconds), stdin=stdin)
    (job.folder / "output.txt").write_text(finished.output, encoding="utf-8")
    if finished.timed_out:
        job.notes.append("out of time")
    return finished


def hive_build(job: Job, *flags: str) -> dict[str, Any]:
    """The command's JSON, or nothing if it gave none."""
    patience = dict.fromkeys(("local_deadline_seconds", "silence_seconds"), _REPLY_SECONDS)
    write_json(job.folder / "home/.hermes/hive/hive.json", {"requests": patience}, point="benchmark")
    model = ["--model", job.meter.upstream.model, "--base-url", "{url}"]
    finished = launch_hive(job, ["build", "-", "--yes", "--json", *model, *flags], stdin=job.words)
    try:
        outcome: dict[str, Any] = json.loads(finished.stdout)
    except ValueError:
        job.notes.append(f"no outcome, and exit status {finished.code}")
        return {}
    why = outcome.get("error") or (outcome.get("failure") or {}).get("summary")
    if outcome.get("error") and is_outage(why):
        raise Stopped(why)
    if why:
        job.notes.append(one_line(why, 200))
    return outcome


def hive(job: Job) -> bool:
    return hive_build(job, "--out", str(job.project)).get("state") == "DONE"


def aider(job: Job) -> None:
    """It ends in the same way whether or not its tests pass, so it claims nothing."""
    quiet = ["--yes-always", "--no-check-update", "--analytics-disable", "--no-show-model-warnings"]
    tests = ["--auto-test", "--test-cmd", "python -m pytest -q", *(f"--read={path}" for path in job.examples)]
    model = ["--model", f"openai/{job.meter.upstream.model}", "--no-show-release-notes"]
    model += ["--timeout", str(_REPLY_SECONDS)]
    # With a model that it does not know, it would pay to summarise a chat that has already ended.
    model += ["--max-chat-history-tokens", "100000"]
    for path in job.files:  # without its folder, aider finds no repository, and tests in the wrong place
        (job.project / path).parent.mkdir(parents=True, exist_ok=True)
    launch_peer(job, "aider", [*model, *quiet, *tests, "--message", job.words, *job.files])


def mini(job: Job, checkout: Checkout | None = None) -> bool:
    record, settings = job.folder / "trajectory.json", job.folder / "settings.yaml"
    hint = "\n\n`python -m pytest -q` runs the examples." if job.examples else ""
    changed = {
        "run": {"task": job.words + hint},  # a whole specification is too long for an argument
        "agent": {"step_limit": _MINI_STEPS},
        "environment": {"timeout": _MINI_COMMAND_SECONDS},
        "model": {"model_kwargs": {"timeout": _REPLY_SECONDS}},
    }
    settings.write_text(yaml.safe_dump(changed))
    model = [
        "--model",
        f"openai/{job.meter.upstream.model}",
        "--config",
        "mini.yaml",
        "--config",
        str(settings),
    ]
    launch_peer(job, "mini", [*model, "--yolo", "--exit-immediately", "--output", str(record)], checkout)
    ending = None
    with suppress(OSError, ValueError):  # a record that was cut short
        ending = json.loads(record.read_text())["info"]["exit_status"]
    if ending != "Submitted":
        job.notes.append(ending or "it did not end")
    return ending == "Submitted"


# Each leaves its work in job.folder, and returns whether it says that the work is done.
Contender = Callable[[Job], bool | None]
AGENTS: dict[str, Contender] = {"hive": hive, "aider": aider, "mini": mini}
