"""How a role's first request begins. Up to the role's own part, every request of a version has the same bytes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from hive.repo.excerpts import Excerpt, excerpts, key_files
from hive.repo.instructions import instruction_files, instructions
from hive.repo.map import project_map
from hive.repo.paths import named_in
from hive.repo.ranking import ranked_files
from hive.repo.secret_files import SecretFiles, secret_files
from hive.roles.context import OUTSIDE_THE_REQUEST, RoleContext
from hive.roles.prompts import constitution
from hive.workspace.trees import Tree

_MOST_FOR_THE_MAP = 6_000
# A role with tools fetches what it needs for less than a wrong guess costs, since every request repeats the guess.
_MAP_WITH_TOOLS, _GUESS_WITH_TOOLS = 2_400, 4_000
_BUILDS = re.compile(r"(?i)\b(implement|build|create)\b|实现")
_DOCUMENTS = (".md", ".rst", ".txt", ".adoc")


@dataclass(frozen=True)
class Opening:
    context: RoleContext
    origin: Tree
    window: int  # the Coder's context, in tokens
    _readings: dict[tuple[int, bool], list[Excerpt]] = field(default_factory=dict)

    @cached_property
    def secrets(self) -> SecretFiles:
        words = self.context.words
        return secret_files(self.origin, "\n".join([words.own_text, *words.hints]))

    def messages(self, role: str, room: int, paths: Iterable[str], *, has_tools: bool) -> tuple[str, str]:
        """The system message, and what comes before the role's own prompt. `paths` are the files at hand."""
        context, hides = self.context, self.secrets.hides
        profile, policy = context.roles[role], context.policies[role]
        general = instruction_files(self.origin, [f"{context.focus}/."] if context.focus else [])
        nearer = [path for path in instruction_files(self.origin, paths) if path not in general]
        shared = context.prompt(
            role,
            "shared.md",
            instructions=instructions(self.origin, general, room // 3, hides),
            project=self.map_of(self.origin, room, has_tools=has_tools) if policy.reads_code else "",
            files=self.reading(role, room, has_tools=has_tools),
            has_tools=has_tools,
            notes=(),
        )
        own = context.prompt(role, "own.md", instructions=instructions(self.origin, nearer, room // 6, hides))
        if policy.small:  # it follows a short system message better, and its server keeps no cache
            return _joined(profile.soul, constitution()), _joined(shared, own)
        return _joined(constitution(), shared), _joined(profile.soul, profile.skills, own)

    def reading(self, role: str, room: int, *, has_tools: bool) -> list[Excerpt]:
        """The code that the request is about. It is in the shared beginning, so only the first role pays for it."""
        if role in OUTSIDE_THE_REQUEST or not (
            self.origin.entries and self.context.policies[role].reads_code
        ):
            return []
        if (room, has_tools) not in self._readings:
            self._readings[room, has_tools] = self._read(room, has_tools=has_tools)
        return self._readings[room, has_tools]

    def _read(self, room: int, *, has_tools: bool) -> list[Excerpt]:
        tree, words, hides = self.origin, self.context.words.text, self.secrets.hides
        if self.is_specification:
            documents = (path for path in tree.entries if path.lower().endswith(_DOCUMENTS))
            return excerpts(tree, documents, words, self.most_shared(room), hidden=hides)
        share = min(room // 6, _GUESS_WITH_TOOLS) if has_tools else room // 6
        guessed = key_files(tree, words, share, hidden=hides, prefers=self.context.recipe.is_source)
        named = named_in(words, tree.entries)
        return [each for each in guessed if each.whole or each.path in named or not has_tools]

    def most_shared(self, room: int) -> int:
        """In characters. What a cache serves may be longer than a role's own prompt, up to half the context."""
        return min(3 * room, 3 * self.window // 2)

    def unread(self, role: str, room: int, tree: Tree, paths: Iterable[str], *, has_tools: bool) -> list[str]:
        """Those that the reading does not hold as they are in `tree`. A role with tools can fetch a file's other parts."""
        read = {
            each.path for each in self.reading(role, room, has_tools=has_tools) if each.whole or has_tools
        }
        return [
            path
            for path in paths
            if path not in read or tree.entries.get(path) != self.origin.entries.get(path)
        ]

    @cached_property
    def is_specification(self) -> bool:
        """Whether a program is to be built from the documents of a repository that has no code yet."""
        context = self.context
        return bool(_BUILDS.search(context.words.request)) and not any(
            map(context.recipe.is_source, self.origin.entries)
        )

    def likely_files(self, tree: Tree) -> list[str]:
        """For a role that works before any plan has named files."""
        return (
            ranked_files(tree, self.context.words.text, hidden=self.secrets.hides)[:3] if tree.entries else []
        )

    def map_of(self, tree: Tree, room: int, *, has_tools: bool) -> str:
        if not tree.entries:
            return ""
        most = _MAP_WITH_TOOLS if has_tools else _MOST_FOR_THE_MAP
        return project_map(tree, self.context.words.text, min(room // 4, most), hidden=self.secrets.hides)


def _joined(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())
