"""The tools that run commands: a whole shell, the project's tests and its package manager. All are in the sandbox."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from hive.gates.dynamic.nearby import nearby_tests
from hive.recipes.checkouts import Checkout, InstallError
from hive.recipes.runner import run_tests
from hive.roles.working_copy import WorkingCopy
from hive.storage.files import write_atomic
from hive.text import clip, printable
from hive.tools.base import ToolError, Toolkit, tool
from hive.tools.project import ProjectToolkit
from hive.tools.shell.commands import parse
from hive.tools.workbench import OUTPUT_CHARS

_FAILURES_SHOWN = 8


class Commands(Toolkit):
    def __init__(self, copy: WorkingCopy, *, allows_programs: bool, most_characters: int) -> None:
        self._copy, self._allows_programs = copy, allows_programs
        self._room = max(min(OUTPUT_CHARS, most_characters - 250), 100)

    @property
    def project(self) -> ProjectToolkit:
        return ProjectToolkit(self._run_tests, self._add_packages)

    @tool()
    def shell_exec(self, command: str) -> str:
        """Run a shell line at the repository's root, with the project installed and no network."""
        checkout = self._checkout()
        if not self._allows_programs:
            command = shlex.join(parse(command, checkout.folder, allow_dev=False)[0])
        named = replace(checkout, step=command) if checkout.policy.proxied else checkout.patient(command)
        done = named.serve(_IN_BASH, command)
        output = self._shown(checkout, printable(done.output).rstrip())
        if done.timed_out:
            raise ToolError(f"The command was killed after {done.seconds:.0f} seconds.\n{output}".rstrip())
        return (output or "(no output)") if done.ok else f"{output}\n[exit code {done.code}]".lstrip()

    def _run_tests(self, files: Sequence[str]) -> str:
        checkout, tree, place = self._checkout(), self._copy.tree, self._copy.place
        assert place.environments
        recipe, chosen = (
            place.environments.recipe,
            [path.partition("::")[0].strip("/").removeprefix("./") for path in files],
        )
        if unknown := [path for path in chosen if path not in tree and path not in tree.folders]:
            raise ToolError(f"There is no test file {unknown[0]}.")
        within = tuple(f"{path}/" for path in chosen if path not in tree)
        chosen += (
            [path for path in tree.entries if path.startswith(within) and recipe.is_test(path)]
            if within
            else []
        )
        work = [*filter(None, place.planned), *tree.changes_since(place.head or place.tree)]
        only = chosen or (nearby_tests(recipe, tree, work, ()) if work and not recipe.is_stack else None)
        if only == []:
            raise ToolError("No test is near the work. Name the files to run.")
        run = run_tests(checkout, recipe, tree, only=only)
        failed, passed = [case for case in run.cases if case.failed], sum(case.passed for case in run.cases)
        tally = f"{passed} passed, {len(failed)} failed, {len(run.cases) - passed - len(failed)} skipped"
        details = [f"{case.id.lstrip(':')}\n{case.message}" for case in failed[:_FAILURES_SHOWN]]
        details += [case.id.lstrip(":") for case in failed[_FAILURES_SHOWN:]]
        return self._shown(
            checkout, "\n\n".join([run.problem or tally, *(details if run.cases else [run.output])])
        )

    def _add_packages(self, packages: Sequence[str], dev: bool) -> str:
        copy, before = self._copy, self._copy.tree
        if not copy.place.declare:
            raise ToolError("Only the Coder adds packages.")
        try:
            copy.tree = copy.place.declare(before, packages, dev)
        except InstallError as error:
            raise ToolError(str(error)) from None
        changed = ", ".join(copy.tree.changes_since(before))
        return f"Updated {changed}." if changed else "Nothing had to change."

    def _checkout(self) -> Checkout:
        if not self._copy.place.environments:
            raise ToolError("No command can be run here. Search and read instead.")
        try:
            return self._copy.checkout()
        except InstallError as error:
            raise ToolError(f"The project does not install:\n{error}") from None

    def _shown(self, checkout: Checkout, output: str) -> str:
        if len(output) <= self._room:
            return output
        name = f"output-{len(list(checkout.scratch.glob('output-*'))) + 1}.txt"
        write_atomic(checkout.scratch / name, output)
        lines = output.count("\n") + 1
        return f"{clip(output, self._room)}\n[Cut. All {lines} lines are in $TMPDIR/{name}: use grep, or sed -n.]"


# Models write for bash, which not every machine has.
_IN_BASH = 'exec "$(command -v bash || echo /bin/sh)" -c "$1" 2>&1'
