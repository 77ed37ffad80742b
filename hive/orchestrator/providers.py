"""The models of a build's roles, all drawing on one budget."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from hive.builds.budget import BuildBudget
from hive.builds.checkpoint import Options
from hive.models import prices
from hive.models.budget import BudgetMeter
from hive.models.connection import Connection
from hive.models.types import Model, Request, Usage
from hive.roles.models import role_in
from hive.roles.profiles import Role
from hive.settings.endpoint import Endpoint
from hive.settings.resolve import resolve_endpoint, stronger_model
from hive.settings.schema import ModelChoice, Settings


def endpoint_for(role: Role, settings: Settings, options: Options, *, is_retry: bool = False) -> Endpoint:
    flags = ModelChoice(model=options.model or None, base_url=options.base_url or None)
    endpoint = resolve_endpoint(settings, flags, *role.choices)
    # --model means one model for everything.
    if is_retry and not options.model and (stronger := stronger_model(settings, endpoint, *role.choices)):
        return resolve_endpoint(settings, ModelChoice(model=stronger, base_url=flags.base_url), *role.choices)
    return endpoint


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
        self.endpoint_of = cache(
            lambda seat: endpoint_for(roles[role_in(seat)], settings, options, is_retry=seat != role_in(seat))
        )
        self._servers: dict[Endpoint, Connection] = {}
        self._models: dict[Endpoint, Model] = {}
        self._lock = threading.Lock()

    def model_of(self, seat: str) -> Model:
        """Roles on one server share what has been learned about it."""
        with self._lock:
            endpoint = self.endpoint_of(seat)
            if (server := endpoint.server) not in self._servers:
                meter = self._meter(seat, "", stores_replies=True)
                self._servers[server] = Connection(endpoint, self._settings, meter=meter, notify=self._notify)
            return self._models.setdefault(
                replace(endpoint, source=""), self._servers[server].tuned(endpoint)
            )

    def engine_meter(self, seat: str, task: str) -> BudgetMeter:
        return self._meter(seat, task, stores_replies=False)

    def _meter(self, seat: str, task: str, *, stores_replies: bool) -> BudgetMeter:
        endpoint = self.endpoint_of(seat)

        def record(request: Request, usage: Usage) -> None:
            role = request.headers.get("X-Hive-Role", role_in(seat))
            self._budget.record_spend(usage, role, task, endpoint.model)

        return BudgetMeter(self._budget, partial(prices.worst_case, endpoint), record, stores_replies)
