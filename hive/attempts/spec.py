"""What one attempt is given, fixed by the orchestrator before a worker takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hive.attempts.assembly import Assembler
from hive.engines.choice import Engines
from hive.gates.candidate import RequiredChecks
from hive.recipes.environments import Project
from hive.roles.context import RoleContext
from hive.roles.exploration import Exploration
from hive.roles.services import Services
from hive.roles.task_context import TaskContext
from hive.storage.records import AttemptResult, Changes, PlannedTask
from hive.workspace.trees import Tree


@dataclass(frozen=True)
class AttemptSpec:
    """Plain data: trees are named by their hashes."""

    context: RoleContext
    project: Project
    task: PlannedTask
    number: int
    origin: str  # what the build started from
    installable: str  # that, with the accepted work which this task builds on
    base: str  # and with the task's planned packages
    required: RequiredChecks  # without the task's own tests
    owners: Mapping[str, str]  # other tasks' ids, by their files' lower-cased paths
    neighbours: Sequence[str]  # the files of the tasks that it builds on
    history: Sequence[AttemptResult]
    feedback: str
    has_proving_check: bool  # a check of the user's fails on the starting tree
    may_dispute: bool
    is_last_chance: bool
    thorough: bool
    head: str = ""  # for `hive verify`: the tree that stands in for the Coder's
    exploration: Exploration | None = None

    @property
    def key(self) -> str:
        return f"p{self.task.plan}.{self.task.id}.a{self.number}"

    @property
    def previous(self) -> AttemptResult | None:
        return self.history[-1] if self.history else None

    @property
    def is_amending(self) -> bool:
        """After a dispute, the tests are amended and the same code is judged again."""
        return bool(self.previous and self.previous.amendments)


@dataclass(frozen=True)
class Attempt(TaskContext):
    """A spec, joined with the services of the machine that runs it."""

    spec: AttemptSpec
    engines: Engines
    assembler: Assembler
    base: Tree
    declared: Changes = field(default_factory=dict)  # what the planned packages changed in `base`

    @classmethod
    def open(cls, spec: AttemptSpec, services: Services, engines: Engines) -> "Attempt":
        context, tree = spec.context, services.store.tree
        environments = services.environments(spec.project, context.settings)
        assembler = Assembler.of(context, tree(spec.origin))
        return cls(
            context,
            services,
            environments,
            spec.task,
            spec.key,
            tree(spec.installable),
            spec,
            engines,
            assembler,
            tree(spec.base),
            exploration=spec.exploration,
        )
