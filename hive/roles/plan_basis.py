"""What a plan has to build on, and to achieve."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from hive.gates.dynamic.diagnosis import Diagnosis
from hive.storage.records import PlannedTask
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class PlanBasis:
    plan: int
    version: int
    tree: Tree
    uncovered: frozenset[int]  # requirements that have no evidence yet
    needs_tests: bool  # False where a check of the user's can stand in for a tester's
    accepted: Sequence[PlannedTask] = ()
    unfinished: Sequence[PlannedTask] = ()  # of the last plan; one that is planned again keeps its work
    hindered: PlannedTask | None = None  # it failed only on old tests or files that it could not change
    reserved: Collection[str] = ()
    owed: frozenset[int] = frozenset()  # requirements that the last plan left half done
    is_guarded: bool = False  # there are old tests, which can show that behaviour is kept
    joins_tests: bool = True  # new tests may go into an old file
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    head: Tree | None = None  # for `hive verify`: the change that stands in for the Coder's
    draft: int = 0  # how often the user has had a plan changed
    amended: Sequence[tuple[str, Sequence[str]]] = ()  # the titles and files of the one that they last saw

    @property
    def key(self) -> str:
        """Of the Planner's conversation."""
        return f"p{self.plan}.planner{self.draft or ''}"
