"""How a role's first request begins. Up to the role's own part, every request of a version has the same bytes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from hive.repo.instructions import instruction_files, instructions
from hive.repo.map import project_map
from hive.repo.ranking import ranked_files
from hive.repo.secret_files import SecretFiles, secret_files
from hive.roles.context import RoleContext
from hive.roles.prompts import constitution
from hive.workspace.trees import Tree

_MOST_FOR_THE_MAP = 6_000


@dataclass(frozen=True)
class Opening:
    context: RoleContext
    origin: Tree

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
            project=self.map_of(self.origin, room) if policy.reads_code else "",
            has_tools=has_tools,
            notes=(),
        )
        own = context.prompt(role, "own.md", instructions=instructions(self.origin, nearer, room // 6, hides))
        if policy.small:  # it follows a short system message better, and its server keeps no cache
            return _joined(profile.soul, constitution()), _joined(shared, own)
        return _joined(constitution(), shared), _joined(profile.soul, profile.skills, own)

    def likely_files(self, tree: Tree) -> list[str]:
        """For a role that works before any plan has named files."""
        return (
            ranked_files(tree, self.context.words.text, hidden=self.secrets.hides)[:3] if tree.entries else []
        )

    def map_of(self, tree: Tree, room: int) -> str:
        if not tree.entries:
            return ""
        return project_map(
            tree, self.context.words.text, min(room // 4, _MOST_FOR_THE_MAP), hidden=self.secrets.hides
        )


def _joined(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())
