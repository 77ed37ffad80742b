from graphlib import TopologicalSorter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.recipes.stacks import load_stacks
from hive.roles.context import Words
from hive.roles.plan_basis import PlanBasis
from hive.roles.plan_rules import checked_plan
from hive.roles.policy import RolePolicy
from hive.roles.profiles import load_roles
from hive.roles.replies.objects import InvalidReply
from hive.settings.schema import Settings
from hive.storage.records import Brief
from hive.workspace.trees import EMPTY_TREE, TreeStore
from tests.support.team import plan, task


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    home = tmp_path_factory.mktemp("plans")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HERMES_HOME", str(home))
        roles = load_roles(Settings())
    team = SimpleNamespace(
        existing=False,
        words=Words(""),
        settings=Settings(),
        roles=roles,
        stack=(stack := load_stacks(Settings(), pytest.fail)["python"]),
        recipe=stack.recipe,
        brief=Brief(name="calc", summary="", requirements=["one"]),
        policies={"planner": RolePolicy()},
    )
    ground = PlanBasis(1, 1, TreeStore(home).tree(EMPTY_TREE), frozenset({1}), needs_tests=True)
    return lambda reply: {each.id: each for each in checked_plan(reply, ground, team).tasks}


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (plan(task(depends_on=["T1"])), "cycle"),
        (plan(task(depends_on=["T9"])), "not in the plan"),
        (plan(task(), task("t1", "other")), "same id"),
        (plan(task(requirements=[])), "No task covers requirement 1"),
        (plan(task(requirements=[0, 1])), "from 1 to 1"),
        (plan(task(tests="")), "needs a task that has `tests`"),
        (plan(task(tests="checks.py")), "one test file"),
        (plan(task(role="reviewer")), "role must be"),
        (plan(task(files=["../calc.py"])), "Task T1"),
        (plan(task(files=[".git/config"])), "Task T1"),
        (plan(task(files=["pkg", "pkg/a.py"])), "is a folder"),
        (plan(task(packages=["--index-url=x"])), "not a package name"),
        (plan(task(), run={"command": "serve", "url": "http://example.invalid:80/"}), "127.0.0.1"),
        (plan(*(task(f"T{number}") for number in range(251))), "at most 250"),
    ],
)
def test_an_invalid_plan_is_refused_with_its_fault(check, reply, fault):
    with pytest.raises(InvalidReply, match=fault):
        check(reply)


def test_code_puts_a_plan_in_order(check):
    tasks = check(
        plan(
            {"id": "V", "title": "Verify", "role": "toolman"},
            task("A", files=["calc.py", "conftest.py", "tests/test_calc.py"]),
            task("../B"),
        )
    )
    assert list(tasks) == ["A", "task3", "V"]
    assert tasks["A"].files == ["calc.py"]
    assert (tasks["task3"].depends_on, tasks["task3"].tests) == (["A"], "tests/test_calc_2.py")


FILES = st.lists(st.sampled_from(["a.py", "b.py", "A.py", "pyproject.toml", "p/__init__.py"]), max_size=3)
SHAPES = st.tuples(FILES, st.sets(st.integers(0, 5)), st.booleans(), st.sampled_from(["coder", "toolman"]))


@given(st.lists(SHAPES, max_size=6))
def test_any_accepted_plan_is_acyclic_and_orders_every_two_owners_of_a_file(check, shapes):
    written = [
        task(
            f"T{n}",
            files=files,
            depends_on=[f"T{d}" for d in after if d < n],
            tests="tests/test_x.py" * tested,
            role=role,
        )
        for n, (files, after, tested, role) in enumerate(shapes)
        if files or role == "toolman"
    ]
    known = {each["id"] for each in written}
    for each in written:
        each["depends_on"] = [other for other in each["depends_on"] if other in known]
    tasks = check(plan(*written, task("last")))
    before = {}
    for key in TopologicalSorter({key: each.depends_on for key, each in tasks.items()}).static_order():
        before[key] = set(tasks[key].depends_on).union(*(before[other] for other in tasks[key].depends_on))
    for one in tasks.values():
        for other in (other for other in tasks.values() if other is not one):
            assert not one.tests or one.tests != other.tests
            if {*map(str.lower, one.files)} & {*map(str.lower, other.files)}:
                assert one.id in before[other.id] or other.id in before[one.id]
