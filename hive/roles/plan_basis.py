"""What a plan has to build on, and to achieve."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hive.storage.records import PlannedTask
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class PlanBasis:
    plan: int
    version: int
    tree: Tree
    uncovered: frozenset[int]  # requirements that have no evidence yet
    needs_tests: bool  # False where other evidence can stand in for a tester's
    accepted: Sequence[PlannedTask] = ()
    unfinished: Sequence[PlannedTask] = ()  # of the last plan; one that is planned again keeps its work
    reserved: Collection[str] = ()
    owed: frozenset[int] = frozenset()  # requirements that the last plan left half done
