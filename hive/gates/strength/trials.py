"""Running some tests on code that was broken on purpose."""

import time
from dataclasses import replace

from hive.recipes.cases import TestRun
from hive.recipes.checkouts import Checkout
from hive.recipes.environments import Environments
from hive.recipes.runner import run_tests
from hive.workspace.trees import Tree


class Trial:
    """It starts with a run on the real code, which shows what passes and how long that takes."""

    def __init__(
        self, environments: Environments, checkout: Checkout, tree: Tree, selection: list[str]
    ) -> None:
        self._environments, self._tree, self._selection = environments, tree, selection
        self.checkout = checkout.offline()
        self.real = self._run_real_code()
        self.passing = _passing(self.real)

    def run(self, path: str, source: bytes) -> TestRun:
        """The checkout is left with this source in it."""
        self._environments.lay_out(self.checkout, self._tree)
        (self.checkout.folder / path).write_bytes(source)
        return self._run(replace(self.checkout, limit=self._patience))

    def notices(self, path: str, source: bytes) -> bool:
        """A timeout counts as noticed, unless the real code has slowed too: then the mutant runs again."""
        run, waited = self.run(path, source), self._patience
        if run.timed_out:
            self._run_real_code()
            if self._patience > 1.5 * waited:
                run = self.run(path, source)
        return not self.passing <= _passing(run)

    def _run_real_code(self) -> TestRun:
        started = time.monotonic()
        self._environments.lay_out(self.checkout, self._tree)
        run = self._run(self.checkout)
        self._patience = min(self.checkout.limit, 4 * (time.monotonic() - started) + 3)
        return run

    def _run(self, checkout: Checkout) -> TestRun:
        if not self._selection:
            return TestRun()
        return run_tests(checkout, self._environments.recipe, self._tree, only=self._selection)


def _passing(run: TestRun) -> set[str]:
    return {case.id for case in run.cases} - {case.id for case in run.cases if not case.passed}
