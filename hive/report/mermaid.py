"""The state machine and a build's tasks, as Mermaid."""

import re
from collections.abc import Iterator, Sequence

from hive.builds.states import State
from hive.orchestrator.machine import TRANSITIONS
from hive.report.dossier import TaskView
from hive.report.wording import statuses
from hive.text import one_line

# All but what is known to be inert. Mermaid finds "direction TB" even inside a quoted label.
_UNSAFE = re.compile(r"[^\w ,./()'…-]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) ")
_STYLES = {
    "accepted": "stroke:#1a7f37,stroke-width:2px",
    "failing": "stroke:#cf222e,stroke-width:2px",
    "running": "stroke:#0969da,stroke-width:2px",
    "dropped": "stroke-dasharray:4",
}


def machine_lines() -> Iterator[str]:
    yield from ("stateDiagram-v2", f"    [*] --> {State.IDLE}")
    for row in TRANSITIONS:
        yield f"    {row.source} --> {row.target}: {row.trigger}"


def task_lines(tasks: Sequence[TaskView]) -> Iterator[str]:
    """Nodes are numbered, since a model's id might be a keyword such as `end`."""
    nodes, words = {task.key: f"n{number}" for number, task in enumerate(tasks, 1)}, statuses()
    yield "flowchart LR"
    for task in tasks:
        title = f"{_label(task.key)} · {_label(task.plan.title)}"
        yield f'    {nodes[task.key]}["{title}<br>({_label(words[task.status])})"]'
    for task in tasks:
        yield from (f"    {nodes[key]} --> {nodes[task.key]}" for key in task.plan.depends_on if key in nodes)
    for status, style in _STYLES.items():
        if members := [nodes[task.key] for task in tasks if task.status == status]:
            yield from (f"    classDef {status} {style}", f"    class {','.join(members)} {status}")


def _label(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"#{ord(found[0])};", one_line(text, 80))
