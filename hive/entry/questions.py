"""What a build may ask its user."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from hive.builds.checkpoint import Proposal
from hive.storage.records import Brief


@dataclass(frozen=True)
class Question:
    """To a brief or a plan, "" or "yes" confirms and other words amend. The others need a "yes"."""

    kind: Literal["brief", "plan", "no_sandbox", "download", "workflows"]
    text: str = ""
    brief: Brief | None = None
    plan: Proposal | None = None


Ask = Callable[[Question], str]


def consents(ask: Ask | None, question: Question) -> bool:
    return bool(ask and ask(question).strip().lower() in ("y", "yes"))
