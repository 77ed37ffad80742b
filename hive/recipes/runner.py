"""One run of a project's tests, read from the runner's report. Where there is one, an exit status proves nothing."""

import os
import secrets
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from hive.errors import Stopped
from hive.i18n import english, tr
from hive.recipes.cases import EXIT_STATUS, Case, TestRun, UnfinishedReport
from hive.recipes.checkouts import Checkout
from hive.recipes.ecosystems import ecosystem
from hive.recipes.ecosystems.base import Ecosystem, RawRun
from hive.recipes.folders import Folder
from hive.recipes.recipe import Part, Recipe
from hive.recipes.services import SERVICE_FAILED
from hive.text import clip
from hive.workspace.processes import Finished
from hive.workspace.trees import Tree


def run_tests(
    checkout: Checkout,
    recipe: Recipe,
    tree: Tree,
    canary_file: str = "",
    only: Collection[str] | None = None,
    tests: Collection[str] = (),
) -> TestRun:
    """Build and test every part, or `only` some test files. A runner may narrow those down to the `tests`.

    A test that must fail is slipped into `canary_file`, to expose a rigged runner.
    """
    run = TestRun()
    for part in recipe.parts:
        chosen = (
            [] if only is None else recipe.owned(part, (path for path in dict.fromkeys(only) if path in tree))
        )
        is_due = part.has_tests(tree.entries) if only is None else bool(chosen)
        if part.test and not run.problem and (is_due or part.is_weak):
            is_whole = only is None or (not part.test_some and len(chosen) != 1)
            planted = canary_file if canary_file in tree and recipe.part_of(canary_file) == part else ""
            run += PartRunner(checkout, recipe, part, tree).run(None if is_whole else chosen, planted, tests)
    return run


def new_canary() -> str:
    return f"z{secrets.token_hex(6)}"


class PartRunner:
    def __init__(self, checkout: Checkout, recipe: Recipe, part: Part, tree: Tree) -> None:
        self._checkout, self._part, self._tree = (
            checkout.at(part).patient(tr("tests of {part}", part=part.label)),
            part,
            tree,
        )
        self._folder, self._ecosystem = Folder(tree, part.folder), ecosystem(part.ecosystem)
        # A stack's command writes plain JUnit, whatever its language.
        self._reader = Ecosystem() if recipe.is_stack else self._ecosystem
        self._held = recipe.test_files(part, tree.entries)

    def list(self) -> TestRun:
        return self._build() or self._call(self._part.list_tests, [], None, listing=True)

    def run(self, files: Sequence[str] | None, canary_file: str = "", tests: Collection[str] = ()) -> TestRun:
        checkout, part, canary = self._checkout, self._part, new_canary()
        watched = {path: _stamp(checkout.folder / path) for path in self._held}
        if unbuilt := self._build():
            return unbuilt
        if planted := bool(part.canary and canary_file and not part.is_weak):
            if not checkout.holds(checkout.folder / canary_file):
                return TestRun(
                    problem=english("Running the code changed the test file {path}.", path=canary_file)
                )
            text = (self._tree.content(canary_file) or b"").decode(errors="surrogateescape")
            text = self._ecosystem.with_canary(text, part.canary.replace("{name}", canary))
            (checkout.folder / canary_file).unlink()
            (checkout.folder / canary_file).write_bytes(text.encode(errors="surrogateescape"))
            watched[canary_file] = _stamp(checkout.folder / canary_file)
        run = TestRun()
        if files is None or not part.test_some:
            run = self._call(part.test, [], files)
        else:
            for arguments in self._ecosystem.selection(self._folder, [part.local(path) for path in files]):
                run += self._call(part.test_some, arguments, files, tests)
        run = replace(run, output="\n".join(line for line in run.output.splitlines() if canary not in line))
        if run.timed_out:
            return run
        if altered := [path for path, stamp in watched.items() if _stamp(checkout.folder / path) != stamp]:
            changed = english("Running the code changed the test file {path}.", path=altered[0])
            return TestRun(problem=changed, output=run.output)
        if planted and not run.problem and (problem := self._tampering(run, canary, canary_file, files)):
            return TestRun(problem=problem, output=run.output)
        return replace(run, cases=[case for case in run.cases if canary not in case.name])

    def _tampering(self, run: TestRun, canary: str, path: str, files: Sequence[str] | None) -> str:
        own = [case for case in run.cases if canary not in case.name]
        if any(canary in case.name and case.failed for case in run.cases):
            return ""
        if len(own) < len(run.cases):
            return english("A test that must fail did not: the test runner was tampered with.")
        is_passed_over = run.names_files and not any(case.file == path for case in own)
        if files is None and self._part.test_some and is_passed_over:
            return ""  # the project's command passes over this file, which is then run by itself
        neighbours_passed = bool(own) and all(case.passed for case in own)
        if neighbours_passed or any(case.passed and path in (case.file, case.name) for case in own):
            return english(
                "The last test in {path} never ran: the code ends the process, or the test runner was tampered with. "
                "Importing a module must not run the program.",
                path=path,
            )
        return ""

    def _build(self) -> TestRun | None:
        if not self._part.build or (built := self._checkout.run(self._part.build)).ok:
            return None
        output = clip(self._checkout.tidy(built.output), 6000)
        return TestRun(problem=english("The project does not build."), output=output)

    def _call(
        self,
        command: str,
        arguments: Sequence[str],
        files: Sequence[str] | None,
        tests: Collection[str] = (),
        *,
        listing: bool = False,
    ) -> TestRun:
        checkout, part = self._checkout, self._part
        report = checkout.scratch / f"{secrets.token_hex(6)}.xml"
        chosen = [part.local(path) for path in (self._held if files is None else files)]
        report.with_suffix(".list").write_bytes(b"".join(os.fsencode(f"./{path}\0") for path in chosen))
        report.with_suffix(".names").write_text(
            "\n".join(part.local(test) for test in tests), "utf-8", "replace"
        )
        for stale in filter(checkout.holds, self._reports(report)):
            stale.unlink()
        done = checkout.serve(
            f"({part.prepare}) || exit\n{command}" if part.prepare else command,
            *arguments,
            REPORT=str(report),
            TESTS=chosen[0] if files is not None and len(chosen) == 1 else "",
            TEST_LIST=str(report.with_suffix(".list")),
            TEST_NAMES=str(report.with_suffix(".names")),
        )
        output = checkout.tidy(done.output)
        run = TestRun(output=clip(output, 6000), longest_silence=done.longest_silence)
        if done.timed_out:
            return replace(run, problem=_why_ended(done), timed_out=True)
        if part.services and done.code == SERVICE_FAILED:
            raise Stopped(tr("A service of the recipe did not start:\n{output}", output=clip(output, 2000)))
        if part.is_weak:
            return replace(
                run, cases=[Case(part.folder or ".", EXIT_STATUS, done.ok, message=clip(output, 3000))]
            )
        try:
            reports = list(filter(checkout.holds, self._reports(report)))
            cases = self._reader.read_report(RawRun(self._folder, part, reports, output, done.ok, listing))
        except (OSError, ValueError) as error:
            cases = error.cases if isinstance(error, UnfinishedReport) else []
            run = replace(run, problem=english("The test run ended without a readable report."))
        return replace(run, cases=[self._rooted(case, run.output) for case in cases])

    def _reports(self, usual: Path) -> Sequence[Path]:
        pattern = self._part.report
        return sorted((self._checkout.folder / self._part.folder).glob(pattern)) if pattern else [usual]

    def _rooted(self, case: Case, output: str) -> Case:
        """With names that no other part's test has, and that are the same in every checkout."""
        checkout, part = self._checkout, self._part
        prefix = f"{part.folder}/" if part.folder else ""
        group, name = checkout.tidy(case.group), checkout.tidy(case.name)
        message = output if case.message == "failure" else case.message  # a bare mark explains nothing
        return Case(
            group and prefix + group,
            name if group else prefix + name,
            case.passed,
            case.skipped,
            clip(checkout.tidy(message), 1500),
            case.file and part.rooted(case.file),
        )


def _why_ended(done: Finished) -> str:
    if done.hang == "loop":
        return english(
            "The tests did not end: they computed for {seconds:.0f} s without a word. "
            "That is an endless loop, or a test that is too slow.",
            seconds=done.longest_silence,
        )
    if done.hang == "wait":
        return english(
            "The tests did not end: they waited for {seconds:.0f} s without a word. "
            "The code or a test waits for something that does not come.",
            seconds=done.longest_silence,
        )
    return english(
        "The tests did not end within {seconds:.0f} s, though they kept printing.", seconds=done.seconds
    )


def _stamp(path: Path) -> int | None:
    # Unlike the modification time, the change time cannot be set back.
    return path.lstat().st_ctime_ns if path.exists() else None
