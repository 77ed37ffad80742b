"""What a state's handler is given."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hive.attempts.assembly import Assembler
from hive.builds.checkpoint import Checkpoint, Proposal
from hive.builds.store import Build
from hive.engines.choice import Engines
from hive.gates.dynamic.baseline import Baseline
from hive.gates.examples.reading import UserChecks
from hive.orchestrator.workers import Workers
from hive.recipes.environments import Environments, Project
from hive.recipes.stacks import Stack
from hive.roles.profiles import Role
from hive.roles.runner import RoleRunner
from hive.roles.services import Services
from hive.roles.working_copy import Workplace
from hive.settings.schema import Settings
from hive.storage.journal import Journal
from hive.storage.records import AttemptResult, Brief
from hive.workspace.trees import Tree

# Shown the brief or the plan, the user confirms or amends it. Raises Waiting where nobody can be asked.
AskUser = Callable[[Brief | Proposal], str]


@dataclass(frozen=True)
class BuildSetup:
    """Fixed for as long as the user's words, the brief and the stack are. `preparation.prepare` makes it."""

    runner: RoleRunner
    project: Project
    environments: Environments
    assembler: Assembler
    checks: UserChecks
    baseline: Baseline
    unguarded: list[str]  # for people

    def workplace(self, tree: Tree) -> Workplace:
        """For a role that only looks."""
        return Workplace(tree, self.environments, may_write=lambda path: "Your role changes no file.")

    @property
    def proving_checks(self) -> list[str]:
        return [label for label, passed in self.baseline.checks.items() if not passed]


@dataclass(frozen=True)
class BuildContext:
    build: Build
    checkpoint: Checkpoint
    settings: Settings
    roles: dict[str, Role]
    stacks: dict[str, Stack]
    services: Services
    engines: Engines
    workers: Workers
    ask_user: AskUser
    is_attended: bool = False  # someone is there to be asked
    delivers: bool = True  # a replay does not
    prepared: dict[object, BuildSetup] = field(default_factory=dict)  # shared by all of a run's steps

    @property
    def journal(self) -> Journal:
        return self.services.journal

    def accepted_results(self) -> list[AttemptResult]:
        return self.build.accepted_results(self.checkpoint)
