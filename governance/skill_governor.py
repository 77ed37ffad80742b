"""Recipes that finished builds leave behind, and their life from candidate to archive.

Only an approved skill reaches a prompt, and an approved skill's advice changes only with approval.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Literal

import msgspec

from governance.files import write_record
from governance.similarity import rank
from governance.topics import related

Status = Literal["candidate", "approved", "rejected", "archived", "merged"]

# Ideas this close would recall both skills, so the two had better agree.
_SAME_GROUND = 0.5
_MAX_WORDINGS = 12


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Skill(msgspec.Struct, kw_only=True):
    name: str
    description: str
    topic: list[str]
    stack: str = ""
    packages: list[str] = []
    steps: list[str] = []
    pitfalls: list[str] = []
    sources: dict[str, int] = {}  # build id to the brief's version
    status: Status = "candidate"
    merged_into: str | None = None
    uses: int = 0
    last_active: datetime = msgspec.field(default_factory=_now)


class _Registry(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    skills: list[Skill] = []


@dataclass(frozen=True)
class Overlap:
    kind: Literal["duplicate", "conflict"]
    other: str
    similarity: float


class DamagedRegistry(Exception):
    """The file cannot be read. It is left as it is."""


class UnknownSkill(Exception):
    def __init__(self, name: str, known: Sequence[str]) -> None:
        self.name, self.known = name, known


class Retired(Exception):
    """The skill was merged into another, which now stands for it."""

    def __init__(self, skill: Skill) -> None:
        self.skill = skill


class Overlapping(Exception):
    def __init__(self, overlap: Overlap) -> None:
        self.overlap = overlap


class SkillGovernor:
    def __init__(self, path: Path, *, auto_approve: bool = False, merge_threshold: float = 0.85) -> None:
        self.path = path
        self.auto_approve = auto_approve
        self.merge_threshold = merge_threshold

    def skills(self) -> list[Skill]:
        try:
            return msgspec.json.decode(self.path.read_text(encoding="utf-8-sig"), type=_Registry).skills
        except FileNotFoundError:
            return []
        except (OSError, ValueError) as error:
            raise DamagedRegistry(str(error)) from error

    def get(self, name: str) -> Skill:
        return _find(self.skills(), name)

    def propose(self, draft: Skill) -> None:
        """Enter what one version of one build taught. Safe to repeat."""
        [(build, version)] = draft.sources.items()
        with self._editing() as skills:
            if any(skill.sources.get(build, 0) >= version for skill in skills):
                return
            # A candidate that nobody has judged gives way to its own build's next version.
            skills[:] = [s for s in skills if s.status != "candidate" or s.sources.keys() != {build}]
            draft.name = _free_name(draft.name, skills)
            overlaps = self.overlaps(draft, skills, ("candidate", "approved", "rejected"))
            twin = next((_find(skills, o.other) for o in overlaps if o.kind == "duplicate"), None)
            if twin and (twin.status != "approved" or self.auto_approve):
                _absorb(twin, draft)
                return
            if self.auto_approve and not self.overlaps(draft, skills, ("approved",)):
                draft.status = "approved"
            skills.append(draft)

    def overlaps(
        self, skill: Skill, among: Sequence[Skill], statuses: Sequence[Status] = ("candidate", "approved")
    ) -> list[Overlap]:
        """Skills that say nearly the same, and skills that cover the same ground with other advice."""
        found = []
        for other in among:
            if other.name == skill.name or other.status not in statuses:
                continue
            if _disagree(skill, other):
                scores = (score for wording in skill.topic for _, score in related(wording, [other.topic]))
                ground = max(scores, default=0)
                if ground >= _SAME_GROUND:
                    found.append(Overlap("conflict", other.name, ground))
            else:
                likeness = sum(score for _, score in rank(_content(skill), [_content(other)]))
                if round(likeness, 6) >= self.merge_threshold:
                    found.append(Overlap("duplicate", other.name, likeness))
        return sorted(found, key=lambda overlap: -overlap.similarity)

    def approve(self, name: str, *, replace: bool = False) -> list[str]:
        """Refuses a skill that overlaps an approved one, unless `replace` archives those. Returns them."""
        with self._editing() as skills:
            skill = _living(skills, name)
            overlaps = self.overlaps(skill, skills, ("approved",))
            if overlaps and not replace:
                raise Overlapping(overlaps[0])
            for overlap in overlaps:
                _find(skills, overlap.other).status = "archived"
            skill.status, skill.last_active = "approved", _now()
        return [overlap.other for overlap in overlaps]

    def reject(self, name: str) -> None:
        with self._editing() as skills:
            _living(skills, name).status = "rejected"

    def merge(self, name: str, into: str) -> Skill:
        with self._editing() as skills:
            source, target = _living(skills, name), _living(skills, into)
            if source is not target:
                _absorb(target, source)
                source.status, source.merged_into = "merged", target.name
        return target

    def use(self, idea: str, limit: int) -> list[Skill]:
        """The approved skills that fit an idea. Being used keeps a skill from the archive."""
        approved = [skill for skill in self.skills() if skill.status == "approved"]
        fitting = [approved[index] for index, _ in related(idea, [skill.topic for skill in approved])][:limit]
        if fitting:
            with self._editing() as skills:
                for skill in skills:
                    if any(skill.name == used.name for used in fitting):
                        skill.uses, skill.last_active = skill.uses + 1, _now()
        return fitting

    def archive_dormant(self, days: float, *, dry_run: bool = False) -> list[str]:
        def dormant(skills: list[Skill]) -> list[Skill]:
            active = (skill for skill in skills if skill.status in ("candidate", "approved"))
            return [s for s in active if (_now() - s.last_active.astimezone(UTC)) / timedelta(days=1) >= days]

        found = dormant(self.skills())
        if found and not dry_run:
            with self._editing() as skills:
                for skill in (found := dormant(skills)):
                    skill.status = "archived"
        return [skill.name for skill in found]

    @contextmanager
    def _editing(self) -> Iterator[list[Skill]]:
        from filelock import FileLock

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=30):
            skills = self.skills()
            yield skills
            write_record(self.path, _Registry(skills=skills))


def _find(skills: Sequence[Skill], name: str) -> Skill:
    for skill in skills:
        if skill.name.casefold() == name.strip().casefold():
            return skill
    raise UnknownSkill(name, [skill.name for skill in skills])


def _living(skills: Sequence[Skill], name: str) -> Skill:
    skill = _find(skills, name)
    if skill.status == "merged":
        raise Retired(skill)
    return skill


def _free_name(wanted: str, skills: Sequence[Skill]) -> str:
    slug = re.sub(r"[\W_]+", "-", wanted.casefold()).strip("-")[:48] or "skill"
    taken = {skill.name for skill in skills}
    return next(name for n in count(1) if (name := slug if n == 1 else f"{slug}-{n}") not in taken)


def _content(skill: Skill) -> str:
    return "\n".join([skill.description, *skill.packages, *skill.steps])


def _disagree(one: Skill, other: Skill) -> bool:
    """Another stack, or packages with none in common."""
    theirs = {package.lower() for package in other.packages}
    apart = bool(one.packages and theirs) and theirs.isdisjoint(map(str.lower, one.packages))
    return one.stack != other.stack or apart


def _absorb(target: Skill, source: Skill) -> None:
    """The target keeps its own stack and steps, since two plans do not add up to a plan."""
    if not _disagree(target, source):
        target.packages = list(dict.fromkeys(target.packages + source.packages))
    target.topic = list(dict.fromkeys(target.topic + source.topic))[:_MAX_WORDINGS]
    target.pitfalls = list(dict.fromkeys(target.pitfalls + source.pitfalls))
    target.sources = target.sources | source.sources
    target.uses += source.uses
    target.last_active = _now()
