"""The live objects that roles and attempts work with. A cluster's worker has stand-ins for those that stay at home."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hive.recipes.environments import Environments, Project
from hive.roles.models import RoleModels
from hive.settings.schema import Settings
from hive.storage.journal import Journal
from hive.workspace.sandbox import Sandbox
from hive.workspace.trees import TreeStore


@dataclass(frozen=True)
class Services:
    journal: Journal
    models: RoleModels
    store: TreeStore
    sandbox: Sandbox
    folder: Path  # for checkouts, and for what toolkits keep
    advice: Callable[[], list[str]] = list  # what the user has told this version so far

    def environments(self, project: Project, settings: Settings) -> Environments:
        return Environments(
            **vars(project), sandbox=self.sandbox, settings=settings, folder=self.folder / "trees"
        )
