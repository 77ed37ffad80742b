from collections.abc import Callable, Sequence

from hive.tools.base import Toolkit, tool


class ProjectToolkit(Toolkit):
    """Run tests and add packages, as the project's recipe does. A build supplies both."""

    def __init__(
        self, run_tests: Callable[[Sequence[str]], str], add_packages: Callable[[Sequence[str], bool], str]
    ) -> None:
        self._run_tests, self._add_packages = run_tests, add_packages

    @tool()
    def run_tests(self, files: tuple[str, ...] = ()) -> str:
        """Run these test files, or by default those near the work."""
        return self._run_tests(files)

    @tool()
    def add_packages(self, packages: tuple[str, ...] = (), dev: bool = False) -> str:
        """Add or upgrade packages with the project's own manager, and refresh its lock files."""
        return self._add_packages(packages, dev)
