"""The fields that HIVE reads of a forge's answers. Where GitHub and Gitea name one differently, both are here."""

from datetime import datetime

from msgspec import Struct, field


class User(Struct):
    login: str = ""
    type: str = ""


class Label(Struct):
    name: str = ""


class Repository(Struct):
    default_branch: str


class Access(Struct):
    permission: str


class Issue(Struct):
    number: int
    title: str
    state: str
    updated_at: datetime
    body: str | None = None
    user: User | None = None
    labels: list[Label] | None = None
    pull_request: object = None

    def has_label(self, name: str) -> bool:
        return name.lower() in (each.name.lower() for each in self.labels or ())


class Comment(Struct):
    """Also a review, and a review's comment on a line."""

    id: int
    body: str | None = None
    user: User | None = None
    state: str = ""
    path: str = ""
    diff_hunk: str = ""
    dismissed: bool = False  # Gitea
    resolver: User | None = None  # Gitea


class Event(Struct):
    id: int
    created_at: datetime
    label: Label | None = None
    event: str = ""
    actor: User | None = None
    type: str = ""  # Gitea, and so are the next two
    body: str = ""
    user: User | None = None

    def adds_label(self, name: str) -> bool:
        is_added = self.event == "labeled" or (self.type, self.body) == ("label", "1")
        return is_added and bool(self.label and self.label.name.lower() == name.lower())


class Tip(Struct):
    ref: str
    sha: str


class Pull(Struct):
    number: int
    html_url: str
    title: str
    state: str
    head: Tip
    base: Tip
    body: str | None = None
    user: User | None = None


class Status(Struct):
    id: int
    context: str
    description: str | None = None
    state: str = ""
    status: str = ""  # Gitea


class Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class CheckRun(Struct):
    """Only GitHub has these."""

    id: int
    name: str
    conclusion: str | None = None
    output: Output = field(default_factory=Output)
