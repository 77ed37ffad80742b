"""Keeping what each plan's Planner read, for the attempts that follow."""

from hive.orchestrator.context import BuildContext
from hive.roles.exploration import Exploration


def keep_exploration(context: BuildContext, plan: int, explored: Exploration) -> None:
    context.journal.once(_key(plan), Exploration, lambda: explored, lambda _: "")


def exploration_for(context: BuildContext, plan: int) -> Exploration | None:
    """That plan's, or else the latest before it in this version."""
    for number in range(plan, 0, -1):
        if found := context.journal.find(_key(number), Exploration):
            return found if found.version == context.checkpoint.version else None
    return None


def _key(plan: int) -> str:
    return f"p{plan}.exploration"
