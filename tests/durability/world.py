"""Everything slow around the orchestrator, replaced by hypothesis's choices: models, attempts and test runs."""

import json
from collections import Counter

from hypothesis import strategies as st

from hive.errors import Stopped
from hive.gates.dynamic.baseline import Baseline
from hive.models.types import Message, Model, Reply
from hive.orchestrator.workers import Workers
from hive.storage.records import AttemptResult, Failure, GateResult, Issue, Opinion, Ruling, Suite
from tests.support.team import brief, task

MOST_FAULTS = 4


class Crash(BaseException):
    pass


class World(Model):
    """It also keeps its own account of what happened, for the test to hold HIVE's against."""

    def __init__(self, data):
        self.draw = data.draw
        self.requirements = self.draw(st.integers(1, 2))
        self.struggles = self.pick(False, True)
        self.faults = 0
        self.writes_until_crash = 0
        self.attempts = Counter()  # runs that ended, by task and attempt
        self.green = {}  # by task and attempt: whether the tests that it passed prove anything
        self.fresh_trials = {}  # by tree: whether it passed

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def perhaps_stop(self):
        if self.faults < MOST_FAULTS and self.pick(*[False] * 14, True):
            self.faults += 1
            raise Stopped("An outage.")

    def plan_a_crash(self):
        self.writes_until_crash = (
            self.pick(0, 1) and self.faults < MOST_FAULTS and self.draw(st.integers(1, 120))
        )

    def fault_point(self, name):
        self.writes_until_crash -= 1
        if not self.writes_until_crash:
            self.faults += 1
            raise Crash(name)

    def ask_user(self, brief):
        return self.pick("", "", "", "", "Use integers.")

    async def generate(self, request, on_text=None):
        self.perhaps_stop()
        if request.headers["X-Hive-Role"] == "architect":
            reply = brief(
                *(f"Number {n} holds" for n in range(self.requirements)), questions=self.pick([], ["Why?"])
            )
        else:
            reply = self._plan()
        return Reply(Message("assistant", self.pick(*[json.dumps(reply)] * 4, "Prose.", '{"tasks": 1}')))

    def _plan(self):
        ids = self.draw(
            st.lists(st.sampled_from(["A", "B", "C", "D", "verification"]), min_size=1, unique=True)
        )
        everything, tasks = range(1, self.requirements + 1), []
        for at, name in enumerate(ids):
            after = self.pick(
                [], [], [], ids[:at], ids[:at][-1:], *([ids[-1:], ["nobody"]] if at == 1 else [])
            )
            covered = self.pick(everything, everything, [1], [self.requirements], [])
            kind = self.pick(
                *[{}] * 6, {"files": ["shared.py"]}, {"tests": ""}, {"role": "toolman", "files": []}
            )
            tasks.append(task(name, f"m{name}", after, covered, **kind))
        return {"tasks": tasks}

    def run_attempt(self, spec, services, engines):
        self.perhaps_stop()
        planned, store = spec.task, services.store
        outcome = self.pick(
            "pass", "pass", "pass", "red", "red", "minor", "fatal", "dispute", "silent", "vague"
        )
        outcome = self.pick("red", "red", outcome) if self.struggles else outcome
        variant = self.pick(0, 1, 2)
        paths = [*planned.files, *self.pick([], [], [], ["granted.py"])]
        result = AttemptResult(
            task=planned.key, attempt=spec.number, base=spec.base, tree=f"variant {variant}"
        )
        result.changes = dict.fromkeys(paths, store.store(f"VALUE = {variant}\n"))
        result.alters_shared = any(
            path in store.tree(spec.base) or path not in planned.files for path in paths
        )
        proving = self.pick(*[["test_it"]] * 5, []) if planned.tests else []
        if planned.tests:
            result.suite = Suite(
                planned.tests, store.store("def test_it():\n    assert 1\n"), ["test_it"], proving
            )
        if outcome in ("red", "dispute"):
            result.gates = GateResult(
                Failure(self.pick("tests", "tests", "scope", "plan"), f"Failure {variant}")
            )
            if outcome == "dispute" and spec.may_dispute:
                result.rulings = [Ruling("test_it", self.pick("rewrite", "strike", "stands"))]
        else:
            self.green[planned.key, spec.number] = bool(proving)
            issues = [Issue("Wrong.", path) for path in planned.files if outcome != "vague"]
            result.opinion = (
                None if outcome == "silent" else Opinion(outcome.replace("vague", "fatal"), issues)
            )
        self.attempts[planned.key, spec.number] += 1
        return result

    def run_checks(self, candidate):
        tree, required = candidate.tree, candidate.required
        self.perhaps_stop()
        gate = self.pick("", "", "", "accepted", "launch")
        if required.fresh:
            self.fresh_trials[tree.sha] = not gate
        passed = [f"{path}::{name}" for path, names in required.tests.items() for name in names]
        return GateResult(Failure(gate, "It fails.") if gate else None, passed, tests_passed=len(passed))

    def measure_baseline(self, environments, tree, checks, proof):
        return Baseline()


class ChosenOrder(Workers):
    """Attempts end in whatever order is drawn."""

    def __init__(self, world):
        self._world, self.waiting, self.most_at_once = world, {}, 0

    def __contains__(self, key):
        return key in self.waiting

    def start(self, key, attempt):
        self.waiting[key] = attempt
        self.most_at_once = max(self.most_at_once, len(self.waiting))

    def next_ended(self):
        self.waiting.pop(key := self._world.pick(*self.waiting))()
        return key

    def close(self, *, patiently):
        pass
