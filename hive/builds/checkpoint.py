"""Where a build stands. A checkpoint is a value: a change makes a new one, which the ledger records."""

from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from hive.builds.states import State
from hive.models.types import Usage
from hive.settings.schema import Orchestrator
from hive.storage.records import FORMAT, Brief, Launch, PlannedTask, RepositoryInfo, SecondLook

RULES = 2  # for a version that is begun now


class Options(Struct, frozen=True):
    """The flags that a build keeps across resumes."""

    yes: bool = False
    model: str = ""
    base_url: str = ""
    engine: str = ""
    budget_tokens: int | None = None
    budget_usd: float | None = None
    out: str = ""
    checks: list[str] = []
    stack: str = ""
    thorough: bool = False
    no_sandbox: bool = False
    env: list[str] = []  # only the names
    allow_broken_tests: bool = False
    quick: bool = False
    approve_plan: bool = False
    pr: bool = False
    comment: bool = False
    allow_workflows: bool = False


class Version(Struct, frozen=True):
    """One request, and what was delivered for it."""

    request: str = ""  # empty for the first, which is the idea
    asked: float = 0.0
    answers: list[tuple[list[str], str]] = []
    start: str = ""  # the commit that it builds on
    follows: int = 0  # the version that this commit holds
    commit: str = ""
    branch: str = ""  # set where the work was delivered beside the user's, not into it
    summary: str = ""
    delivered: float = 0.0
    restores: int = 0  # set by a rollback
    repository: RepositoryInfo | None = None
    log: list[str] = []  # the subjects of the latest commits, for their style
    rules: int = 1  # by which it is judged. Under 1, tests join no old file and there is no second look.
    head: str = ""  # for `hive verify`: the tree to be judged
    quoted: int = 0  # how many of the request's last characters come from a forge, and are not the user's
    images: list[str] = []  # each as its entry in the build's git store
    earlier_advice: int = 0  # how many pieces the versions before it took up
    approved: list[str] | None = None  # once a plan is: the old tests and configuration that it may change
    merge: str = ""  # where it only follows a moved base, which is `start`: the merge commit


class TaskProgress(Struct, frozen=True):
    status: Literal["pending", "running", "accepted", "dropped"] = "pending"
    attempt: int = 0
    disputes: int = 0
    inherits: int = 0  # the first so many accepted tasks are in its tree, besides its dependencies
    order: int = 0  # its place among the accepted


class Setback(Struct, frozen=True):
    summary: str
    detail: str = ""
    task: str = ""


class ProposedTask(Struct, frozen=True):
    id: str
    title: str
    files: list[str]
    tests: str
    depends_on: list[str]
    packages: list[str]


class Proposal(Struct, frozen=True):
    """A plan that waits for the user's approval."""

    tasks: list[ProposedTask]
    requirements: list[str]
    protected: list[str]  # the old tests and configuration that may change
    tokens: tuple[int, int]  # a low and a high estimate of what is still to be spent
    usd: tuple[float, float] | None
    draft: int = 0


class ForgeLink(Struct, frozen=True):
    """The build's issue and pull request."""

    url: str  # the repository's page
    issue: int = 0
    label: str = ""  # the event by which someone with write access started the work
    base: str = ""
    branch: str = ""  # on the forge; it is on record before it is pushed
    pull: int = 0
    pull_url: str = ""
    head: str = ""  # for `hive verify`: the commit that is judged
    published: str = ""  # what the forge was last told of
    handled: list[str] = []  # the comments and red checks that a version has answered


class Checkpoint(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    build: str = ""
    state: State = State.IDLE
    event: int = 0  # the last event that it includes
    project: str = ""
    stopped: str = ""  # why the last run ended short of DONE and FAILED
    options: Options = field(default_factory=Options)
    limits: Orchestrator = field(default_factory=Orchestrator)
    small_model: bool = False  # the Coder's
    small_roles: list[str] | None = None  # None where `small_model` stands for every role
    stack: str = ""
    versions: list[Version] = []
    brief: Brief | None = None
    drafts: int = 0
    plan: int = 0
    replans: int = 0
    launch: Launch | None = None
    hint: str = ""
    answer: str = ""  # given with --answer, and not yet taken up
    advised: int = 0  # the pieces of advice that the Architect has weighed
    must_plan: bool = False  # advice has added a requirement since the last plan
    next_request: str = ""  # it becomes a version as soon as this one is DONE
    next_quote: str = ""  # and so does this, from a forge
    proposal: Proposal | None = None
    plan_drafts: int = 0  # how often the user has had a proposal changed
    forge: ForgeLink | None = None
    setback: Setback | None = None
    looks: int = 0
    look: SecondLook | None = None
    repair: PlannedTask | None = None  # for the second look's findings, until it is accepted
    current: str = ""
    tasks: dict[str, TaskProgress] = {}  # of the latest version
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    digest: str = ""

    @property
    def version(self) -> int:
        return len(self.versions)

    @property
    def only_judges(self) -> bool:
        """Whether someone else's change stands in the Coder's place."""
        return bool(self.versions and self.versions[-1].head)

    @property
    def has_confirmed_brief(self) -> bool:
        return bool(self.brief and self.brief.confirmed_by and self.brief.version == self.version)

    @property
    def open_proposal(self) -> Proposal | None:
        return self.proposal if self.proposal and self.proposal.draft == self.plan_drafts else None

    @property
    def is_waiting(self) -> bool:
        return self.state is State.CONFIRMING or bool(self.open_proposal)

    @property
    def news(self) -> str:
        """Names what the build's forge is to be told of, if anything."""
        if self.state is State.DONE and self.options.pr and not self.only_judges:
            return self.versions[-1].commit
        has_ended = self.state in (State.DONE, State.FAILED) or (self.is_waiting and not self.only_judges)
        stage = f"{self.state.lower()}-{self.version}-{self.drafts}-{self.plan}-{self.plan_drafts}"
        has_place = self.forge and (self.forge.issue or self.forge.pull)
        return stage if self.options.comment and has_place and has_ended else ""

    @property
    def owes_news(self) -> bool:
        return bool(self.forge and self.news and self.news != self.forge.published)

    def with_status(self, *statuses: str) -> list[str]:
        return [key for key, progress in self.tasks.items() if progress.status in statuses]

    @property
    def accepted(self) -> list[str]:
        return sorted(self.with_status("accepted"), key=lambda key: self.tasks[key].order)

    def is_small(self, role: str) -> bool:
        return self.small_model if self.small_roles is None else role in self.small_roles

    def lineage(self) -> list[int]:
        """The earlier versions that the latest builds on, oldest first. A rollback leaves some out."""
        numbers, number = list[int](), self.versions[-1].follows
        while number:
            number = self.versions[number - 1].restores or number
            if not self.versions[number - 1].restores:
                numbers.insert(0, number)
                number = self.versions[number - 1].follows
        return numbers

    def changed(self, **fields: Any) -> "Checkpoint":
        return replace(self, **fields)

    def with_task(self, key: str, **fields: Any) -> "Checkpoint":
        return replace(self, tasks=self.tasks | {key: replace(self.tasks.get(key, TaskProgress()), **fields)})

    def with_forge(self, **fields: Any) -> "Checkpoint":
        assert self.forge
        return replace(self, forge=replace(self.forge, **fields))

    def with_latest(self, **fields: Any) -> "Checkpoint":
        return replace(self, versions=[*self.versions[:-1], replace(self.versions[-1], **fields)])
