"""Lays the tasks out in columns, each to the right of what it depends on."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from statistics import fmean
from unicodedata import east_asian_width

from hive.report.dossier import TaskView
from hive.text import one_line

NODE_WIDTH, NODE_HEIGHT = 172, 66
_COLUMN, _GAP, _PASSAGE = NODE_WIDTH + 40, 12, 2
_TITLE_COLUMNS = 22

# A task in its own column, or its edges on their way through a later one.
_Slot = tuple[str, int]


@dataclass(frozen=True)
class Box:
    task: TaskView
    x: int
    y: int
    title: list[str]


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    nodes: list[Box]
    edges: list[str]  # SVG paths


def draw(tasks: Sequence[TaskView]) -> Drawing:
    parents, depth = _reduced(tasks)
    feeds: dict[_Slot, list[_Slot]] = {}
    for key in (task.key for task in tasks):
        feeds[key, depth[key]] = [(parent, depth[key] - 1) for parent in parents[key]]
        for parent in parents[key]:
            for column in range(depth[parent] + 1, depth[key]):
                feeds[parent, column] = [(parent, column - 1)]
    columns = defaultdict[int, list[_Slot]](list)
    for slot in feeds:
        columns[slot[1]].append(slot)

    middle: dict[_Slot, int] = {}
    for column in sorted(columns):
        wish = {slot: fmean([middle[each] for each in feeds[slot]] or [0]) for slot in columns[column]}
        floor = 1
        for slot in sorted(wish, key=wish.__getitem__):
            half = (NODE_HEIGHT if depth[slot[0]] == column else _PASSAGE) // 2
            middle[slot] = max(floor + half, round(wish[slot]))
            floor = middle[slot] + half + _GAP

    edges = []
    for slot, sources in feeds.items():
        right, left = slot[1] * _COLUMN + 1, (slot[1] - 1) * _COLUMN + NODE_WIDTH + 1
        bend, y = (left + right) // 2, middle[slot]
        end = "l-6 -4m6 4l-6 4" if depth[slot[0]] == slot[1] else f"h{NODE_WIDTH}"
        edges += [
            f"M{left} {middle[s]}C{bend} {middle[s]} {bend - 6} {y} {right - 8} {y}h8{end}" for s in sources
        ]
    nodes = []
    for task in tasks:
        column = depth[task.key]
        top = middle[task.key, column] - NODE_HEIGHT // 2
        nodes.append(Box(task, column * _COLUMN + 1, top, _wrapped(task.plan.title)))
    width = max(depth.values(), default=0) * _COLUMN + NODE_WIDTH + 2
    return Drawing(width, max(middle.values(), default=0) + NODE_HEIGHT // 2 + 2, nodes, edges)


def _reduced(tasks: Sequence[TaskView]) -> tuple[dict[str, list[str]], dict[str, int]]:
    """Each task's dependencies, less those that another one implies, and its column."""
    known = {task.key for task in tasks}
    parents = {task.key: [key for key in task.plan.depends_on if key in known] for task in tasks}
    ancestors: dict[str, set[str]] = {}
    depth: dict[str, int] = {}
    for key in TopologicalSorter(parents).static_order():
        implied = set[str]().union(*(ancestors[parent] for parent in parents[key]))
        ancestors[key] = implied.union(parents[key])
        parents[key] = [parent for parent in parents[key] if parent not in implied]
        depth[key] = max((depth[parent] + 1 for parent in parents[key]), default=0)
    return parents, depth


def _wrapped(title: str) -> list[str]:
    is_wide = any(east_asian_width(character) == "W" for character in title)
    return textwrap.wrap(one_line(title), _TITLE_COLUMNS // (1 + is_wide), max_lines=2, placeholder="…")
