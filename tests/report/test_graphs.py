"""`hive graph`, and the layout of the report's two drawings."""

import json
import os
import re
import shutil
import subprocess
from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.orchestrator.machine import TRANSITIONS
from hive.report import dag
from hive.report.dossier import TaskView
from hive.report.mermaid import task_lines
from hive.report.timeline import lay_out
from hive.report.trail import Span
from hive.storage.records import PlannedTask
from hive.text import one_line
from tests.report.pages import staged
from tests.support.team import hive

TITLES = [
    'x"] --> evil["y',
    'say "hi" (twice)',
    'a\nclick n1 call alert() %%{init: {"theme": "dark"}}%%',
    "<img src=x onerror=alert(1)> &amp; #quot; `**b**` _i_ $$x$$",
    "go direction TB; style n1 fill:#f00; end",
    "解析 parse_line(text) \\",
]


def planned(key, after=(), title="Title"):
    return TaskView(PlannedTask(key=key, id=key, title=title, depends_on=list(after)), "pending", [])


def test_the_machine_is_drawn_from_the_table():
    arrows = re.findall(r"(\w+) --> (\w+): (\w+)", hive("graph").stdout)
    assert arrows == [(row.source, row.target, row.trigger) for row in TRANSITIONS]


def test_a_build_is_drawn_with_its_dependencies():
    made = staged({"end": [], "T2": ["end"], "T3": ["end", "T2"]}, {"a.py": "1\n"})
    drawn = hive("graph", made.id).stdout
    assert 'n1["end · Write a module<br>(accepted)"]' in drawn
    assert re.findall(r"(\w+) --> (\w+)", drawn) == [("n1", "n2"), ("n1", "n3"), ("n2", "n3")]


@given(st.text() | st.sampled_from(TITLES))
def test_a_title_stays_inside_its_label(title):
    _, line = task_lines([planned("T1", title=title)])
    label = re.fullmatch(r'    n1\["T1 · ((?:[^"<>&%`:;#\\\[\]$*]|#\d+;)*)<br>\(not started\)"\]', line)[1]
    assert re.sub(r"#(\d+);", lambda found: chr(int(found[1])), label) == one_line(title, 80)
    assert not re.search(r"direction\s", label)


@pytest.mark.slow
def test_mermaid_itself_reads_both_graphs(tmp_path):
    if not shutil.which("npm"):
        pytest.skip("needs npm")
    subprocess.run(["npm", "install", "--silent", "--prefix", tmp_path, "mermaid", "jsdom"], check=True)
    tasks = [planned(f"T{n}", [f"T{n - 1}"], title) for n, title in enumerate(TITLES)]
    (tmp_path / "read.mjs").write_text("""
        import { JSDOM } from "jsdom";
        globalThis.window = new JSDOM("").window;
        globalThis.document = window.document;
        const { default: mermaid } = await import("mermaid");
        const read = (text) => mermaid.parse(text).then((found) => found.diagramType, () => "refused");
        const { MACHINE, TASKS } = process.env;
        console.log(JSON.stringify([await read(MACHINE), await read(TASKS), await read(TASKS.replaceAll("#34;", '"'))]));
    """)
    env = os.environ | {"MACHINE": hive("graph").stdout, "TASKS": "\n".join(task_lines(tasks))}
    done = subprocess.run(["node", tmp_path / "read.mjs"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    machine, escaped, unescaped = json.loads(done.stdout)
    assert machine.startswith("state") and escaped.startswith("flowchart") and unescaped == "refused"


@given(st.lists(st.sets(st.integers(0, 14), max_size=3), min_size=1, max_size=15))
def test_tasks_never_overlap_and_stand_right_of_their_dependencies(parents):
    tasks = [planned(f"T{n}", [f"T{m}" for m in sorted(after) if m < n]) for n, after in enumerate(parents)]
    drawing = dag.draw(tasks[::-1])
    nodes = {node.task.key: node for node in drawing.nodes}
    for node in nodes.values():
        assert (
            0 <= node.x <= drawing.width - dag.NODE_WIDTH and 0 <= node.y <= drawing.height - dag.NODE_HEIGHT
        )
        assert all(nodes[key].x + dag.NODE_WIDTH < node.x for key in node.task.plan.depends_on)
    assert all(a.x != b.x or abs(a.y - b.y) > dag.NODE_HEIGHT for a, b in combinations(nodes.values(), 2))


@given(st.lists(st.tuples(st.integers(0, 500), st.integers(1, 60)), min_size=1, max_size=20))
def test_a_worker_does_one_attempt_at_a_time(times):
    chart = lay_out([Span(at, at + took, "coder", "", f"T{n}", 1) for n, (at, took) in enumerate(times)])
    busiest = max(sum(at <= moment < at + took for at, took in times) for moment, _ in times)
    assert len(chart.lanes) - 1 == busiest
    for lane in chart.lanes:
        assert all(a.left + a.width <= b.left + 0.01 for a, b in pairwise(lane.attempts))
        assert all(0 <= bar.left < bar.left + bar.width <= 100.01 for bar in lane.steps)


def test_a_night_spent_waiting_is_cut_out_of_the_timeline():
    chart = lay_out([Span(0, 10, "architect"), Span(40_000, 40_030, "planner")])
    assert (chart.seconds, chart.pauses) == (40, [25])
