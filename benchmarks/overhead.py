"""HIVE's own cost beside its peers', with a scripted model."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from uv import find_uv_bin

from benchmarks import contenders
from benchmarks.contenders import AGENTS, Installs, Job, cost_of, launch_hive, launch_peer, sandbox
from benchmarks.meter import Upstream, metered
from benchmarks.runs import add_installs, table
from hive.workspace.sandbox import Policy, toolchain_paths
from tests.support import team
from tests.support.repositories import calculator, subtraction
from tests.support.server import ModelServer, Say, Seen

Row = tuple[str, str]
_STEPS = Path(__file__).with_name("steps.py").resolve()
_PLAN_SIZES = (20, 200)
# A chain of three, listed last, beside six tasks that the other two workers can finish meanwhile.
_SKEWED = {**{f"side{number}": [] for number in range(6)}, "a": [], "b": ["a"], "c": ["b"]}
_SLOW_SECONDS, _QUICK_SECONDS = 2.0, 0.8
_SLOW_TESTS, _TEST_SECONDS = 12, 5
_MANIFEST = """[project]
name = "calc"
version = "1"
requires-python = ">=3.11"

[dependency-groups]
dev = ["pytest"]

[tool.pytest.ini_options]
pythonpath = ["."]
"""
# Tests as shell functions: pytest's start, twice a task, would hide HIVE's own cost.
_SHELL_STACK = {
    "test": """for file in ${TESTS:-tests/*.sh}; do . "./$file"; name=${file#tests/}; name=${name%.sh}
"$name" && mark= || mark='<failure/>'; cases="$cases<testcase name='$name'>$mark</testcase>"; done
echo "<testsuite>$cases</testsuite>" > "$REPORT"
""",
    "test_files": ["tests/*.sh"],
    "test_pattern": r"(test_\w+)\(\)",
    "test_example": "tests/test_{name}.sh",
}


@contextmanager
def scripted(installs: Installs, answer: Callable[[Seen], Any]) -> Iterator[Job]:
    with (
        tempfile.TemporaryDirectory(prefix="overhead-") as folder,
        ModelServer(answer) as server,
        metered(Upstream(server.url, "scripted", 8192)) as meter,
    ):
        yield Job(team.EXAMPLES, {}, ["calc.py"], Path(folder), meter, installs, seconds=3600)


def help_cpu(installs: Installs, repeats: int) -> Iterator[Row]:
    launches = {
        "hive": lambda job: launch_hive(job, ["--help"]),
        "import click": lambda job: launch_hive(job, ["-c", "import click"], program="python"),
        "aider": lambda job: launch_peer(job, "aider", ["--help"]),
        "mini": lambda job: launch_peer(job, "mini", ["--help"]),
    }
    seconds = defaultdict(list)
    for name, launch in [*launches.items()] * repeats:
        with scripted(installs, team.Team()) as job:
            if not (finished := launch(job)).ok:
                sys.exit(f"{name} failed:\n{finished.output}")
            seconds[name].append(cost_of(job).cpu)
    yield "--help, CPU", _medians(seconds, "{:.3f} s")


def first_request(installs: Installs, repeats: int) -> Iterator[Row]:
    wall, cpu = defaultdict(list), defaultdict(list)
    _first_request(installs, "hive")  # a machine's first build also installs pytest
    for name in [*AGENTS] * repeats:
        waited, worked = _first_request(installs, name)
        wall[name].append(waited)
        cpu[name].append(worked)
    yield "Launch to first request, CPU", _medians(cpu, "{:.2f} s")
    yield "Launch to first request, wall", _medians(wall, "{:.2f} s")


def _first_request(installs: Installs, name: str) -> tuple[float, float]:
    """The contender is ended once it has asked."""
    asked: list[tuple[float, float]] = []

    def answer(seen: Seen) -> Say:
        if not asked:
            now, family = time.time(), _contender()
            asked.append((now, sum(sum(process.cpu_times()[:4]) for process in family)))
            family[0].kill()
        return Say("Enough.")

    with scripted(installs, answer) as job:
        with suppress(ValueError):  # a record that was cut short
            AGENTS[name](job)
        if not asked:
            sys.exit(f"{name} asked nothing:\n{(job.folder / 'output.txt').read_text()}")
        return asked[0][0] - cost_of(job).started, asked[0][1]


def _contender() -> list[psutil.Process]:
    """The process that launch.py started, then its descendants."""
    family = psutil.Process().children(recursive=True)
    launcher = next(each for each in family if each.cmdline()[3:4] == [str(contenders.LAUNCH)])
    return launcher.children(recursive=True)


def transitions(installs: Installs, repeats: int) -> Iterator[Row]:
    homes = {"hive": installs.hive, "langgraph": installs.peer("langgraph")}
    for tasks in _PLAN_SIZES:
        cpu, stored = defaultdict(list), defaultdict(list)
        for name, home in [*homes.items()] * repeats:
            with tempfile.TemporaryDirectory(prefix="overhead-") as folder:
                python = str(home / "bin/python")
                finished = sandbox().run(
                    [python, "-P", str(_STEPS), name, str(tasks), folder],
                    cwd=Path(folder),
                    env={"HOME": folder, "PATH": os.defpath},
                    policy=Policy((Path(folder),), (_STEPS, *toolchain_paths(python)), seconds=600),
                )
            if not finished.ok:
                sys.exit(f"{name} failed:\n{finished.output}")
            cost = json.loads(finished.stdout)
            cpu[name].append(cost["cpu"] * 1000)
            stored[name].append(cost["bytes"] / 1024 / tasks)
        yield f"A durable transition, CPU, {tasks} tasks", _medians(cpu, "{:.2f} ms")
        yield f"Stored for each task's transitions, {tasks} tasks", _medians(stored, "{:.1f} KiB")


def skewed(installs: Installs, repeats: int) -> Iterator[Row]:
    script = team.Team(**team.modules(**_SKEWED))

    def answer(seen: Seen) -> Any:
        time.sleep(_QUICK_SECONDS if "side" in (seen.task or "") else _SLOW_SECONDS)
        return script(seen)

    with scripted(installs, answer) as job:
        _build(job)
    # The tester, the Coder and the Reviewer of each link.
    critical, calls = 3 * 3 * _SLOW_SECONDS, job.meter.calls
    planned, reviewed = (
        max(call.asked_at for call in calls if call.role == role) for role in ("planner", "reviewer")
    )
    span = reviewed - planned
    yield (
        "Skewed plan, from the plan to the last review",
        f"{span:.1f} s, {span / critical:.2f}× the model's {critical:.0f} s",
    )


def change(installs: Installs, repeats: int) -> Iterator[Row]:
    """The project's suite takes a minute, and few of its tests are near the change."""
    slow = f"import time\n\n\ndef test_slow():\n    time.sleep({_TEST_SECONDS})\n"
    contents = {f"tests/test_slow{number}.py": slow for number in range(_SLOW_TESTS)}
    contents["pyproject.toml"] = _MANIFEST
    with scripted(installs, subtraction()) as job:
        project = calculator(job.folder, contents)
        for _ in range(2):  # the first proves the recipe
            _build(job, "--in", str(project))
        seconds, started = cost_of(job).seconds, time.monotonic()
        subprocess.run(
            [find_uv_bin(), "run", "-q", "pytest", "-q"], cwd=project, check=True, capture_output=True
        )
        once = time.monotonic() - started
    yield (
        "A one-task change, the recipe cached",
        f"{seconds:.1f} s, {seconds / once:.2f}× the project's own {once:.1f} s",
    )


def scale(installs: Installs, repeats: int) -> Iterator[Row]:
    for tasks in _PLAN_SIZES:
        with scripted(installs, _chains_of_five(tasks)) as job:
            team.configure(job.folder / "home/.hermes", stacks={"shell": _SHELL_STACK})
            workspace, cost = _build(job, "--stack", "shell"), cost_of(job)
            stored = _size(workspace) / 1024 / tasks
        each = f"{cost.cpu / tasks:.3f} s CPU, {cost.seconds / tasks:.2f} s wall and {stored:.1f} KiB a task"
        yield f"A build of {tasks} tasks", f"{each}; {cost.peak_kib / 1024:.0f} MiB at its peak"


def _chains_of_five(count: int) -> team.Team:
    tasks = [
        team.task(
            f"T{n}", "", [f"T{n - 1}"] if n % 5 else [], files=[f"T{n}.sh"], tests=f"tests/test_T{n}.sh"
        )
        for n in range(count)
    ]

    def tester(seen: Seen) -> Any:
        name = seen.task
        test = f'test_{name}() {{\n  [ -f {name}.sh ] && . ./{name}.sh && [ "$value" = {name} ]\n}}\n'
        return team.files({f"tests/test_{name}.sh": test})

    def coder(seen: Seen) -> Any:
        return team.files({f"{seen.task}.sh": f"value={seen.task}\n"})

    return team.Team(planner=team.plan(*tasks), tester=tester, coder=coder)


def _build(job: Job, *flags: str) -> Path:
    model = ["--model", "scripted", "--base-url", "{url}"]
    if not (finished := launch_hive(job, ["build", team.IDEA, "--yes", "--json", *model, *flags])).ok:
        sys.exit(f"The scripted build did not finish:\n{finished.stderr[-3000:]}")
    return Path(json.loads(finished.stdout)["workspace"])


def install(installs: Installs, repeats: int) -> Iterator[Row]:
    homes = {"hive": installs.hive, **{name: installs.peer(name) for name in ("aider", "mini", "langgraph")}}
    sizes = {name: [_size(home) / 2**20] for name, home in homes.items()}
    yield "Install, without bytecode", _medians(sizes, "{:.0f} MiB")


def _size(folder: Path) -> int:
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(path.lstat().st_size for path in paths if path.suffix != ".pyc")


def _medians(samples: dict[str, list[float]], form: str) -> str:
    return ", ".join(f"{name} {form.format(median(values))}" for name, values in samples.items())


MEASURES = {
    "help": help_cpu,
    "launch": first_request,
    "transitions": transitions,
    "skewed": skewed,
    "change": change,
    "scale": scale,
    "install": install,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(MEASURES), default=list(MEASURES))
    parser.add_argument("--repeats", type=int, default=5, help="of the short measures, whose median is shown")
    add_installs(parser)
    options = parser.parse_args()
    print(table(("Measure", "Result", "Load, before and after"), []))
    for name in options.only:
        before = os.getloadavg()[0]
        for label, result in MEASURES[name](Installs(options.hive, options.peers), options.repeats):
            print(f"| {label} | {result} | {before:.1f}, {os.getloadavg()[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
