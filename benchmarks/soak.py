"""Kill builds with SIGKILL at random moments, resume them, and check that nothing was lost.

    python -m benchmarks.soak --kills 500 --seed 1 --scenario steered

The model is scripted (tests/durability/scenario.py and steered.py). The processes, git, the sandbox and the tests are real.
The seed fixes when each kill is aimed; where it lands also depends on the machine.
"""

import argparse
import json
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from hive.builds.states import State
from hive.builds.store import all_builds
from hive.errors import Waiting
from hive.storage.files import remove_tree
from tests.durability import steered
from tests.durability.forks import Fork, Forks
from tests.durability.scenario import IDEA, Witness, delivered, leftovers, scripted
from tests.support.environment import make_pytest_environment, use_environment
from tests.support.server import ModelServer
from tests.support.team import Ran, configure, flags

NO_WORKSPACE = "(no workspace yet)"


@dataclass
class Figures:
    builds: int = 0
    states: Counter[str] = field(default_factory=Counter)  # the build's, after each kill
    in_a_resume: int = 0
    while_recovering: int = 0  # in a resume that had not yet recorded anything of its own
    requests: int = 0
    requests_unbroken: int = 0
    different_files: int = 0
    bought_again: int = 0
    processes_left: int = 0
    files_left: int = 0

    @property
    def kills(self) -> int:
        return self.states.total()

    @property
    def is_clean(self) -> bool:
        return not (self.different_files or self.bought_again or self.processes_left or self.files_left)

    def __str__(self) -> str:
        places = [name for name in (NO_WORKSPACE, *State) if self.states[name]]
        rows = {
            "kills": self.kills,
            "  in a resume": self.in_a_resume,
            "    before it had recorded anything": self.while_recovering,
            "builds": self.builds,
            "  with other files or evidence than an unbroken run": self.different_files,
            "requests": self.requests,
            "  in as many unbroken runs": self.requests_unbroken,
            "  for a reply that was on disk": self.bought_again,
            "processes left behind": self.processes_left,
            "temporary files left in a finished workspace": self.files_left,
            "kills by state": "",
            **{f"  {name}": self.states[name] for name in places},
        }
        return "\n".join(f"{name:<54}{value:>6}".rstrip() for name, value in rows.items())


def soak(forks: Forks, home: Path, kills: int, seed: int, *, is_steered: bool = False) -> Figures:
    """`home` is the HERMES_HOME in force. Once the kills are used up, the last build runs to its end."""
    dice, figures, witness = (
        random.Random(seed),
        Figures(),
        Witness(steered.scripted if is_steered else scripted),
    )
    configure(home, memory={"enabled": False})

    def build(figures: Figures, kills: int) -> tuple[Ran, dict[str, object]]:
        # A steered build loses its cache too, so that each sets its project up.
        for name in ("workspaces", "projects", *["cache"] * is_steered):
            remove_tree(home / "hive" / name)
        request: list[object] = [IDEA]
        if is_steered:
            request = [
                steered.REQUEST,
                "--in",
                steered.make_repository(home / "hive/projects/calc"),
                "--approve-plan",
            ]
        ran = _build_under_fire(forks, ["build", *request, "--yes", *flags(server)], dice, figures, kills)
        work = (steered.delivered if is_steered else delivered)(ran.project)
        return ran, {
            "files": work,
            "advice": ran.json["advice"],
            "evidence": ran.json["requirements"],
            "projects": len(list(ran.project.parent.iterdir())),
        }

    with ModelServer(witness) as server:
        expected, calls = build(Figures(), 0)[1], len(server.requests)
        while figures.kills < kills:
            ran, result = build(figures, kills)
            figures.builds += 1
            figures.different_files += result != expected
            for name in (name for name in result if result[name] != expected[name]):
                print(f"{name}: {result[name]}\nunbroken: {expected[name]}", file=sys.stderr)
            figures.files_left += len(leftovers(ran.workspace))
            print(f"{figures.kills} of {kills} kills", file=sys.stderr)
    figures.requests, figures.requests_unbroken = len(server.requests) - calls, figures.builds * calls
    figures.bought_again = len(witness.bought_again)
    return figures


def _build_under_fire(
    forks: Forks, first: list[object], dice: random.Random, figures: Figures, kills: int
) -> Ran:
    while True:
        before = _last_event()
        fork = forks.start(*(["resume", "--json", *steered.answer_for(all_builds()[0])] if before else first))
        if figures.kills < kills:
            _wait_for_a_moment(fork, dice, is_new=not before)
            fork.signal(signal.SIGKILL)
        ran = fork.finish()
        figures.processes_left += len(fork.survivors)
        if ran.status == Waiting.exit_status:
            continue
        if ran.status != -signal.SIGKILL:
            assert ran.status == 0 and json.loads(ran.stdout)["state"] == State.DONE, ran.output
            return ran
        figures.states[all_builds()[0].checkpoint().state if all_builds() else NO_WORKSPACE] += 1
        figures.in_a_resume += bool(before)
        figures.while_recovering += bool(before) and _last_event() == before


def _wait_for_a_moment(fork: Fork, dice: random.Random, *, is_new: bool) -> None:
    """Some states last a millisecond and others seconds, so moments drawn evenly would miss most of them.

    A delay is counted from the start of the process, from a transition, or from another line of progress.
    """
    if dice.random() < (0.6 if is_new else 0.2):
        return time.sleep(dice.uniform(0, 0.4))
    while line := fork.next_line():
        chance, shortest, longest = (0.6, -5, -2) if "→" in line else (0.2, -3, 0)
        if dice.random() < chance:
            return time.sleep(10 ** dice.uniform(shortest, longest))
    return None


def _last_event() -> int:
    return max((event.number for build in all_builds() for event in build.audit().events()), default=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scenario", choices=["new", "steered"], default="new")
    chosen, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="hive-soak-") as name:
        home, temporary = Path(name, "home"), Path(name, "tmp")
        temporary.mkdir()
        if chosen.scenario == "new":
            use_environment(home, make_pytest_environment(Path(name, "pytest")))
        configure(home, coder={"engine": "llm"})
        # No key, cache or coding client of the user's is within the builds' reach.
        os.environ.clear()
        os.environ.update(HERMES_HOME=str(home), HOME=name, TMPDIR=str(temporary), PATH=os.defpath)
        with Forks() as forks:
            figures = soak(forks, home, chosen.kills, chosen.seed, is_steered=chosen.scenario == "steered")
    print(f"{figures}\nseed {chosen.seed}, {time.monotonic() - started:.0f} s")
    return int(not figures.is_clean)


if __name__ == "__main__":
    sys.exit(main())
