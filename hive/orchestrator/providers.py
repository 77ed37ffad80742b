"""The models of a build's roles, all drawing on one budget."""

import threading
from collections.abc import Callable
from functools import cache

from hive.builds.budget import BuildBudget
from hive.builds.checkpoint import Options
from hive.models import connect
from hive.models.budget import BudgetMeter
from hive.models.types import Model, Request, Usage
from hive.roles.profiles import Role
from hive.settings.endpoint import Endpoint
from hive.settings.resolve import resolve_endpoint
from hive.settings.schema import ModelChoice, Settings


def endpoint_for(role: Role, settings: Settings, options: Options) -> Endpoint:
    flags = ModelChoice(model=options.model or None, base_url=options.base_url or None)
    return resolve_endpoint(settings, flags, *role.choices)


class ModelPool:
    def __init__(
        self,
        settings: Settings,
        roles: dict[str, Role],
        options: Options,
        budget: BuildBudget,
        notify: Callable[[str], None],
    ) -> None:
        self._settings, self._budget, self._notify = settings, budget, notify
        self.endpoint_of = cache(lambda role: endpoint_for(roles[role], settings, options))
        self._models: dict[Endpoint, Model] = {}
        self._lock = threading.Lock()

    def model_of(self, role: str) -> Model:
        """Roles on one endpoint share a model, and so what it has learned about the server."""
        with self._lock:
            if (endpoint := self.endpoint_of(role)) not in self._models:
                meter = self._meter(role, "", stores_replies=True)
                self._models[endpoint] = connect(endpoint, self._settings, meter=meter, notify=self._notify)
            return self._models[endpoint]

    def engine_meter(self, role: str, task: str) -> BudgetMeter:
        return self._meter(role, task, stores_replies=False)

    def _meter(self, role: str, task: str, *, stores_replies: bool) -> BudgetMeter:
        def record(request: Request, usage: Usage) -> None:
            self._budget.record_spend(usage, request.headers.get("X-Hive-Role", role), task)

        return BudgetMeter(
            self._budget, lambda *tokens: self.model_of(role).price(*tokens), record, stores_replies
        )
