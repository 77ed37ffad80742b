"""Everything that one attempt needs, fixed by the orchestrator before a worker takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hive.engines.choice import Engines
from hive.gates.trial import Demands
from hive.orchestrator.assembly import Assembler
from hive.roles.workbench import Bench
from hive.storage.records import AttemptResult, Changes
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class Job:
    bench: Bench
    engines: Engines
    assembler: Assembler
    number: int
    base: Tree
    demands: Demands  # without the task's own tests
    owners: Mapping[str, str]
    neighbours: Sequence[str]
    history: Sequence[AttemptResult]
    feedback: str
    has_proving_check: bool  # a check of the user's fails on the starting tree
    may_dispute: bool
    is_last_chance: bool
    thorough: bool
    declared: Changes = field(default_factory=dict)  # what the planned packages changed in `base`
