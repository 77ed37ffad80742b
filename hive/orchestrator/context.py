"""What the states' handlers share: the build, its checkpoint, and what follows from the two."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from hive.engines.choice import Engines
from hive.gates.examples import UserChecks, read_checks
from hive.gates.trial import Baseline
from hive.i18n import tr
from hive.models.types import Model
from hive.orchestrator.assembly import Assembler, retired_tests
from hive.orchestrator.baseline import baseline_of, excusing
from hive.orchestrator.builds import Build
from hive.orchestrator.checkpoint import Checkpoint
from hive.orchestrator.workers import Workers
from hive.recipes.environments import Lab
from hive.recipes.stacks import Stack
from hive.roles.profiles import Role
from hive.roles.team import Team, Words
from hive.settings.schema import Settings
from hive.storage.audit import Audit
from hive.storage.records import AttemptResult, Brief
from hive.text import clip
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
        lab = Lab(stack, self.sandbox, self.settings, self.build.folder / "trees", existing)
        lab.require_toolchain()
        assembler = Assembler(origin, stack, brief, existing)
        words = self.words_of(now.version)
        checks = self._user_checks(words, brief, origin, stack)
        baseline = baseline_of(assembler, lab, checks, self.audit, now.version)
        if existing and not baseline.passing:
            warning = tr(
                "No old test passes under the {stack} stack, so none guards what already works. "
                "If the project has tests, give their command as a --check.",
                stack=stack.name,
            )
            self.note(warning, f"v{now.version}.unguarded")
        earlier = [self.words_of(number).text for number in self.lineage()]
        team = Team(
            roles=self.roles,
            model_of=self.model_of,
            audit=self.audit,
            settings=self.settings,
            redact=self.redact,
            words=replace(words, earlier=earlier, hint=now.hint),
            stack=stack,
            brief=draft,
            commands=now.options.checks,
            notes=self._recalled(words.request),
            small=now.small_model,
            existing=existing,
        )
        return Groundwork(
            team, lab, assembler, checks, excusing(baseline, retired_tests(brief, origin, stack))
        )

    def _user_checks(self, words: Words, brief: Brief, origin: Tree, stack: Stack) -> UserChecks:
        """Earlier versions' `>>>` examples are tests in the project by now. Their commands carry over."""
        confirmed = ["\n\n".join(brief.examples)] if brief.confirmed_by in ("user", "--brief") else []
        names = (
            f"tests/test_user_examples{f'_{n}' if n > 1 else ''}.py"
            for n in range(1, len(origin.entries) + 2)
        )
        path = next(name for name in names if name not in origin)
        checks = read_checks([words.text, *confirmed], self.checkpoint.options.checks, path)
        if not stack.is_test(path):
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
