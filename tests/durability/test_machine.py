"""The real machine, handlers, records and delivery, driven by arbitrary plans, replies, faults and orders."""

import os
from collections import Counter
from contextlib import suppress
from itertools import groupby

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from hive.builds.checkpoint import Options
from hive.builds.ledger import steps
from hive.builds.states import State
from hive.builds.store import Build
from hive.errors import Stopped
from hive.orchestrator.machine import TRANSITIONS
from hive.orchestrator.requests import create_build
from hive.orchestrator.runner import BuildRunner
from hive.settings.schema import Memory, Orchestrator, Settings
from hive.storage.files import remove_tree
from hive.workspace.sandbox import UNCONFINED
from tests.durability.world import MOST_FAULTS, ChosenOrder, Crash, World
from tests.support.team import git

LIMITS = st.builds(
    Orchestrator,
    parallel_workers=st.sampled_from([3, 2, 1]),
    max_retries=st.sampled_from([1, 2, 0]),
    max_replans=st.sampled_from([1, 2, 0]),
    max_reasks=st.sampled_from([2, 1]),
    max_disputes=st.sampled_from([1, 2, 0]),
)
LEAVES = {
    "hive.orchestrator.workers.run_attempt": "run_attempt",
    "hive.orchestrator.merging.run_checks": "run_checks",
    "hive.orchestrator.states.verifying.run_checks": "run_checks",
    "hive.orchestrator.baseline.measure_baseline": "measure_baseline",
    "hive.storage.files.fault_point": "fault_point",
    "hive.orchestrator.merging.fault_point": "fault_point",
    "hive.orchestrator.states.working.fault_point": "fault_point",
    "hive.workspace.projects.fault_point": "fault_point",
}


def drive(build, chosen, world):
    """One process's life. Returns whether it reached an end."""
    world.plan_a_crash()
    with suppress(Stopped, Crash):
        run = BuildRunner(Build(build.folder), chosen, on_event=assert_ends_in_time)
        run.recover()
        run.record("", run.checkpoint.changed(limits=(limits := chosen.orchestrator)))
        run.workers = ChosenOrder(world)
        context = run.context(UNCONFINED, world.ask_user, lambda role: world)
        run.drive(context)
        assert context.workers.most_at_once <= limits.parallel_workers and not context.workers.waiting
        return True
    return False


def assert_ends_in_time(event):
    assert event.number < 2000, "the build does not end"


def assert_listed_transitions_only(moves):
    state = State.IDLE
    for move in moves:
        assert move.source is state and (move.source, move.trigger, move.target) in TRANSITIONS
        state = move.target


def assert_within_bounds(now, moves, limits, world):
    for is_resume, allowance in groupby(moves, lambda move: move.source is State.FAILED):
        plans = sum(move.source is State.PLANNING for move in allowance)
        assert is_resume or plans <= 1 + limits.max_replans
    assert all(each.attempt <= 1 + limits.max_retries + limits.max_disputes for each in now.tasks.values())
    assert world.attempts.total() - len(world.attempts) <= world.faults, "only a fault repeats an attempt"


def assert_evidence(build, now, world):
    assert world.fresh_trials[git(now.project, "rev-parse", "HEAD^{tree}")]
    assert not now.with_status("pending", "running")
    proved = set()
    for key in now.accepted:
        task = build.task(key)
        assert all(now.tasks[other].order in range(1, now.tasks[key].order) for other in task.depends_on)
        if world.green[key, build.accepted_result(key, now).attempt]:
            proved |= set(task.requirements)
    assert proved == set(range(1, world.requirements + 1))


@pytest.mark.parametrize("examples", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_any_build_ends_within_its_bounds_and_is_done_only_with_evidence(hermes_home, monkeypatch, examples):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    taken = Counter()

    # Shrinking would take minutes, as each example is a whole build.
    @settings(max_examples=examples, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(LIMITS, st.data())
    def check(limits, data):
        remove_tree(hermes_home)
        chosen, world = Settings(orchestrator=limits, memory=Memory(enabled=False)), World(data)
        build = create_build("Anything.", Options(), chosen)
        with pytest.MonkeyPatch.context() as patch:
            for target, leaf in LEAVES.items():
                patch.setattr(target, getattr(world, leaf))
            for _ in range(data.draw(st.integers(1, 2))):  # a second round resumes a FAILED build
                assert any(drive(build, chosen, world) for _ in range(MOST_FAULTS + 1))
        now, moves = build.checkpoint(), [step for _, step in steps(build.audit()) if step.trigger]
        assert_listed_transitions_only(moves)
        assert_within_bounds(now, moves, limits, world)
        if now.state is State.DONE:
            assert_evidence(build, now, world)
        else:
            assert now.state is State.FAILED and now.setback and not list(hermes_home.glob("hive/projects/*"))
        build.checkpoint_path.unlink()
        assert replace(build.checkpoint(), digest="") == replace(now, digest="")
        taken.update(move.trigger for move in moves)

    check()
    # The properties say little unless the examples got around. No example gives a brief or asks for a change.
    reachable = {row.trigger for row in TRANSITIONS} - {"ready_brief", "change"}
    assert taken.keys() >= (
        reachable if examples > 100 else {"verified", "give_up", "try_again", "plan_again"}
    )
