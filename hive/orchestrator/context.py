"""What the states' handlers share: the build, its checkpoint, and what follows from the two."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from hive.engines.choice import Engines
from hive.gates.baseline import Baseline
from hive.gates.examples import UserChecks, read_checks
from hive.gates.user_checks import programs_of
from hive.i18n import english, tr
from hive.models.types import Model
from hive.orchestrator.assembly import Assembler, retired_tests
from hive.orchestrator.baseline import baseline_of, excusing
from hive.orchestrator.builds import Build
from hive.orchestrator.checkpoint import Checkpoint
from hive.orchestrator.readiness import on_users_path, proved_recipe, require_loopback, require_programs
from hive.orchestrator.workers import Workers
from hive.recipes.ecosystems import LANGUAGES, ecosystem
from hive.recipes.environments import Lab
from hive.recipes.recipe import Recipe
from hive.recipes.search import BrokenTests, Proved, Repair, Search
from hive.recipes.stacks import Stack
from hive.recipes.variables import stored_variables
from hive.roles.profiles import Role
from hive.roles.setup import SetupRole
from hive.roles.team import Team, Words
from hive.settings.schema import Settings
from hive.storage.audit import Audit
from hive.storage.records import AttemptResult, Brief, RepositoryInfo
from hive.text import clip, one_line
from hive.workspace.sandbox import Sandbox
from hive.workspace.trees import Tree

# Shown the brief, the user confirms or amends it. Raises Waiting where nobody can be asked.
AskUser = Callable[[Brief], str]


@dataclass(frozen=True)
class Groundwork:
    """Fixed for as long as the user's words, the brief and the stack are."""

    team: Team
    lab: Lab
    assembler: Assembler
    checks: UserChecks
    baseline: Baseline
    unguarded: list[str]  # for people

    @property
    def proving_checks(self) -> list[str]:
        return [label for label, passed in self.baseline.checks.items() if not passed]


@dataclass
class Context:
    build: Build
    checkpoint: Checkpoint
    audit: Audit
    settings: Settings
    roles: dict[str, Role]
    stacks: dict[str, Stack]
    sandbox: Sandbox
    model_of: Callable[[Role], Model]
    engines: Engines
    redact: Callable[[str], str]
    ask_user: AskUser
    workers: Workers
    delivers: bool = True  # a replay does not
    _groundwork: dict[object, Groundwork] = field(default_factory=dict)

    def note(self, message: str, key: str = "") -> None:
        """Tell the user something, on the record. With a key, it is said once in the build's life."""
        if not key or self.audit.find(key, str) is None:
            self.audit.record("note", message, message, key=key)

    def accepted_results(self) -> list[AttemptResult]:
        return [self.build.accepted_result(key, self.checkpoint) for key in self.checkpoint.accepted]

    def words_of(self, number: int) -> Words:
        version = self.checkpoint.versions[number - 1]
        return Words(version.request or self.build.request.idea, version.answers)

    def lineage(self) -> list[int]:
        """The earlier versions that the latest builds on, oldest first. A rollback leaves some out."""
        versions, numbers = self.checkpoint.versions, list[int]()
        number = versions[-1].follows
        while number:
            number = versions[number - 1].restores or number
            if not versions[number - 1].restores:
                numbers.insert(0, number)
                number = versions[number - 1].follows
        return numbers

    def groundwork(self) -> Groundwork:
        """The first call probes the stack, so nothing is paid for before it is known to work here."""
        now = self.checkpoint
        key = (
            now.version,
            now.drafts,
            now.has_confirmed_brief,
            now.stack,
            now.hint,
            len(now.versions[-1].answers),
        )
        if key not in self._groundwork:
            self._groundwork = {key: self._lay_groundwork()}
        return self._groundwork[key]

    def _lay_groundwork(self) -> Groundwork:
        now, existing = self.checkpoint, bool(self.build.request.existing)
        stack, origin = self.stacks[now.stack], self.build.store.tree_of(now.versions[-1].start)
        draft = now.brief if now.brief and now.brief.version == now.version else None
        brief = (
            draft if draft and now.has_confirmed_brief else Brief(name="project", summary="", requirements=[])
        )
        words = self.words_of(now.version)
        lab, proved = self._lab(stack, origin, words, brief)
        assembler = Assembler(origin, stack, lab.recipe, brief, existing)
        checks = self._user_checks(words, brief, origin, lab.recipe)

        def is_to_come(program: str) -> bool:
            is_tool = any(ecosystem(name).is_dev_package(program) for name in LANGUAGES)
            return program in words.text or not (existing or is_tool)

        def require(baseline: Baseline) -> None:
            require_programs(
                [name for name in baseline.not_found if name in programs_of(checks.commands)], is_to_come
            )
            if baseline.unloadable and existing and not now.options.allow_broken_tests:
                raise BrokenTests(baseline.unloadable)

        baseline = baseline_of(
            assembler, lab, checks, proved.proof if proved else None, self.audit, now.version, require
        )
        unguarded = [] if not existing else proved.unguarded if proved else _unguarded_by(stack, baseline)
        for number, note in enumerate(unguarded):
            self.note(note, f"v{now.version}.unguarded{number}")
        earlier = [self.words_of(number).text for number in self.lineage()]
        team = Team(
            roles=self.roles,
            model_of=self.model_of,
            audit=self.audit,
            settings=self.settings,
            redact=self.redact,
            words=replace(words, earlier=earlier, hint=now.hint),
            stack=stack,
            recipe=lab.recipe,
            brief=draft,
            commands=now.options.checks,
            notes=self._recalled(words.request),
            small=now.small_model,
            existing=existing,
            focus=lab.focus,
        )
        return Groundwork(
            team,
            lab,
            assembler,
            checks,
            excusing(baseline, retired_tests(brief, origin, lab.recipe)),
            unguarded,
        )

    def _lab(self, stack: Stack, origin: Tree, words: Words, brief: Brief) -> tuple[Lab, Proved | None]:
        now, request = self.checkpoint, self.build.request
        repository, programs = now.versions[-1].repository, programs_of(now.options.checks)
        own = (
            stack
            if stack.custom or not stack.test
            else ecosystem(stack.ecosystem).with_programs(stack, programs)
        )
        lab = Lab(
            recipe=Recipe((own,)),
            sandbox=self.sandbox,
            settings=self.settings,
            folder=self.build.folder / "trees",
            existing=bool(request.existing),
            project=request.existing or f"new {stack.name}",
            repository=repository or RepositoryInfo(),
            passed=stored_variables(self.build.folder, now.options.env),
            programs=on_users_path(programs),
            focus=request.folder,
        )
        require_loopback(lab, words.text, brief)
        tree = origin if origin.entries or lab.existing else origin.with_files(stack.files_for("project"))
        search = Search(
            lab,
            tree,
            stack,
            Path(place) if (place := request.existing or now.project) else None,
            bool(now.options.stack),
            programs,
        )

        def repair() -> Repair | None:
            role = self.roles["setup"]
            model = self.model_of(role)
            return (
                None
                if model.capabilities().small
                else SetupRole(role, model, self.audit, self.redact, lab, tree).repair
            )

        proved = None
        # A version that was begun before there were recipes keeps its stack, whose results are on record.
        if repository or not stack.test:
            proved = proved_recipe(
                search, self.audit, now.version, repair, allow_broken=now.options.allow_broken_tests
            )
        lab = replace(lab, recipe=proved.recipe) if proved else lab
        lab.require_toolchain()
        return lab, proved

    def _user_checks(self, words: Words, brief: Brief, origin: Tree, recipe: Recipe) -> UserChecks:
        """Earlier versions' `>>>` examples are tests in the project by now. Their commands carry over."""
        confirmed = ["\n\n".join(brief.examples)] if brief.confirmed_by in ("user", "--brief") else []
        part = next((part for part in recipe.parts if part.ecosystem == "python"), recipe.parts[0])
        home = part.rooted(
            next((each for each in part.test_folders if "test" in each), (*part.test_folders, "tests")[0])
        )
        names = (
            f"{home}/test_user_examples{f'_{n}' if n > 1 else ''}.py"
            for n in range(1, len(origin.entries) + 2)
        )
        path = next(name for name in names if name not in origin)
        checks = read_checks([words.text, *confirmed], self.checkpoint.options.checks, path)
        if part.is_weak or not part.is_test(path):
            unread = (*checks.unread, *(f">>> {example.source}" for example in checks.python))
            checks = replace(checks, python=(), path="", unread=unread)
        for number, line in enumerate(checks.unread[:10]):
            key = f"v{self.checkpoint.version}.unread{number}"
            self.note(tr("This example is not run as a check: {line}", line=clip(line, 200)), key)
        superseded = {step.source for session in checks.sessions for step in session}
        superseded |= {entry.removeprefix("$ ") for entry in brief.changing}
        older = read_checks(self.words_of(number).text for number in self.lineage()).sessions
        kept = [session for session in older if not superseded & {step.source for step in session}]
        return replace(checks, sessions=(*kept, *checks.sessions))

    def _recalled(self, request: str) -> list[str]:
        """Fixed once, so that a resume sees the prompts that an unbroken run would."""
        key = f"v{self.checkpoint.version}.recall"
        if (notes := self.audit.find(key, list[str])) is None:
            from hive.orchestrator.learning import recall

            notes = recall(self.settings, request)
            summary = tr("recalled {count} notes from earlier builds", count=len(notes)) if notes else ""
            self.audit.record("note", summary, notes, key=key)
        return notes


def _unguarded_by(stack: Stack, baseline: Baseline) -> list[str]:
    if baseline.unloadable:
        why = one_line(baseline.unloadable, 240)
        return [
            english(
                "Old tests of {part} could not be run, and guard nothing: {why}", part=stack.name, why=why
            )
        ]
    return (
        []
        if baseline.passing
        else [
            english(
                "No old test passes under the {stack} stack, so none guards what already works.",
                stack=stack.name,
            )
        ]
    )
