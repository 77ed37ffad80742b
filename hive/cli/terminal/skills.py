"""The skill registry as `hive skills` and `hive cleanup` show it."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from governance.skill_governor import (
    DamagedRegistry,
    Overlap,
    Overlapping,
    Retired,
    Skill,
    SkillGovernor,
    UnknownSkill,
)
from hive.errors import HiveError, UsageError
from hive.i18n import tr
from hive.learning.library import open_skills
from hive.settings.load import load_settings


@contextmanager
def registry() -> Iterator[SkillGovernor]:
    """The governor, with its refusals put into words."""
    governor = open_skills(load_settings())
    try:
        yield governor
    except UnknownSkill as unknown:
        if close := get_close_matches(unknown.name.lower(), unknown.known, n=1):
            message = tr("There is no skill {name}. Did you mean {guess}?", name=unknown.name, guess=close[0])
        else:
            message = tr("There is no skill {name}. See: hive skills list --all", name=unknown.name)
        raise UsageError(message) from None
    except Retired as retired:
        skill = retired.skill
        message = tr("{name} was merged into {other}.", name=skill.name, other=skill.merged_into)
        raise UsageError(message) from None
    except Overlapping as refusal:
        raise UsageError(
            tr(
                "Not approved: {overlap}, which is approved. "
                "Add --replace to archive that one, or fold this one into it with `hive skills merge`.",
                overlap=describe_overlap(refusal.overlap),
            )
        ) from None
    except (DamagedRegistry, OSError) as error:
        raise HiveError(
            tr(
                "Cannot use {path}: {why}. Mend it, or move it away to start afresh.",
                path=governor.path,
                why=error,
            )
        ) from None


def describe_overlap(overlap: Overlap) -> str:
    if overlap.kind == "conflict":
        return tr("conflicts with {name} (same subject, another stack or packages)", name=overlap.other)
    share = f"{overlap.similarity:.0%}"
    return tr("nearly duplicates {name} ({share} alike)", name=overlap.other, share=share)


def describe_status(skill: Skill) -> str:
    return {
        "candidate": tr("candidate"),
        "approved": tr("approved"),
        "rejected": tr("rejected"),
        "archived": tr("archived"),
        "merged": tr("merged into {name}", name=skill.merged_into),
    }[skill.status]
