"""What every role of a build is told. It is plain data, and can travel to another machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from hive.models.types import Image
from hive.recipes.browsers import find_browser
from hive.recipes.recipe import Recipe
from hive.recipes.stacks import Stack
from hive.roles.policy import RolePolicy
from hive.roles.profiles import Role
from hive.roles.prompts import render
from hive.settings.schema import Settings
from hive.storage.records import Brief, PlannedTask
from hive.workspace.trees import EMPTY_TREE

OUTSIDE_THE_REQUEST = (
    "setup",
    "guide",
)  # they need neither the request's pictures nor the code that it is about


@dataclass(frozen=True)
class Words:
    """What the user has said, unabridged."""

    request: str
    answers: Sequence[tuple[Sequence[str], str]] = ()  # the questions asked, and the reply to them
    earlier: Sequence[str] = ()  # the requests behind the first version and the last
    hint: str = ""
    quoted: int = 0  # how many of the request's last characters come from a forge
    images: Sequence[Image] = ()

    @property
    def hints(self) -> list[str]:
        return [self.hint] if self.hint else []

    @property
    def text(self) -> str:
        return "\n\n".join([self.request, *(answer for _, answer in self.answers)])

    @property
    def own_request(self) -> str:
        return self.request[: len(self.request) - self.quoted]

    @property
    def own_text(self) -> str:
        """Only these words can set a check, or name a file that holds secrets."""
        return "\n\n".join([self.own_request, *(answer for _, answer in self.answers)])


@dataclass(frozen=True)
class RoleContext:
    settings: Settings
    roles: Mapping[str, Role]
    policies: Mapping[str, RolePolicy]  # by role
    stack: Stack
    recipe: Recipe
    words: Words = Words("")
    brief: Brief | None = None
    commands: Sequence[str] = ()  # the user's --check commands
    notes: Sequence[str] = ()  # recalled from earlier builds
    existing: bool = False  # the user's own repository
    focus: str = ""  # the folder in it that the user named
    origin: str = EMPTY_TREE  # the tree that the version starts from
    merged: str = ""  # where that is a moved base: the tree with the branch's earlier work
    repository: str = ""  # whose log the roles may read, up to the commit `start`
    start: str = ""
    log: Sequence[str] = ()  # the subjects of the latest commits

    def prompt(self, role: str, *templates: str, **values: object) -> str:
        policy, task, stack = self.policies[role], values.get("task"), self.stack
        part = self.recipe.part_for([task.tests, *task.files] if isinstance(task, PlannedTask) else [])
        if self.existing and not self.recipe.is_stack:
            test = f"cd {part.folder} && {part.test}" if part.folder else part.test
            stack = structs.replace(stack, name=part.ecosystem, test=test, readme_test=())
        shared = {
            name: getattr(self, name)
            for name in ("words", "brief", "commands", "recipe", "focus", "existing")
        }
        notes = self.notes[: policy.most_notes] if self.roles[role].memory else ()
        shared |= {"stack": stack, "part": part, "notes": notes, "small": policy.small}
        is_web = self.stack.name in ("react", "fullstack") or bool(self.brief and self.brief.kind == "web")
        shared["browser"] = is_web and bool(find_browser())
        return render(*templates, **shared | values)
