"""The models of a build's roles, all drawing on one budget."""

import threading
from collections.abc import Callable

from hive.models import connect
from hive.models.types import Model
from hive.orchestrator.budget import Budget, BudgetMeter
from hive.orchestrator.checkpoint import Options
from hive.roles.profiles import Role
from hive.settings.endpoint import Endpoint
from hive.settings.resolve import resolve_endpoint
from hive.settings.schema import ModelChoice, Settings


def endpoint_for(role: Role, settings: Settings, options: Options) -> Endpoint:
    flags = ModelChoice(model=options.model or None, base_url=options.base_url or None)
    return resolve_endpoint(settings, flags, *role.choices)


class Models:
    def __init__(
        self, settings: Settings, options: Options, budget: Budget, notify: Callable[[str], None]
    ) -> None:
        self._settings, self._options, self._budget, self._notify = settings, options, budget, notify
        self._endpoints: dict[str, Endpoint] = {}
        self._models: dict[Endpoint, Model] = {}
        self._lock = threading.RLock()

    def endpoint_of(self, role: Role) -> Endpoint:
        with self._lock:
            if role.name not in self._endpoints:
                self._endpoints[role.name] = endpoint_for(role, self._settings, self._options)
            return self._endpoints[role.name]

    def model_of(self, role: Role) -> Model:
        """Roles on one endpoint share a model, and so what it has learned about the server."""
        with self._lock:
            if (endpoint := self.endpoint_of(role)) not in self._models:
                meter = BudgetMeter(self._budget, lambda *tokens: self._models[endpoint].price(*tokens))
                self._models[endpoint] = connect(endpoint, self._settings, meter=meter, notify=self._notify)
            return self._models[endpoint]

    def engine_meter(self, role: Role, task: str) -> BudgetMeter:
        return BudgetMeter(
            self._budget, self.model_of(role).price, stores_replies=False, role=role.name, task=task
        )
