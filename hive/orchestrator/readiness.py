"""What is settled before any model is paid: the recipe, and that this machine can do the work."""

import os
import re
import shutil
from collections.abc import Callable, Sequence

from hive.errors import Stopped
from hive.i18n import english
from hive.recipes.access import users_path
from hive.recipes.cache import digest
from hive.recipes.environments import Environments
from hive.recipes.search import BrokenTests, Proved, Repair, Search
from hive.storage.journal import Journal
from hive.storage.records import Brief

_SERVES = re.compile(
    r"(?i)\b(flask|fastapi|django|express(\.js)?|fastify|react|web|http|rest|json)[ -]"
    r"((web|rest|http) )?(server|service|app|application|site|back[ -]?end|api)\b(?! (log|client|response))"
    r"|http://(localhost|127\.0\.0\.1):\d"
)


def proved_recipe(
    search: Search, journal: Journal, version: int, repair: Repair | None, *, allow_broken: bool
) -> Proved | None:
    """None where the stack is the recipe. Only success is recorded, so a resume tries again what the user has mended."""
    key = f"v{version}.recipe.{digest(search.stack.name, search.programs, sorted(search.environments.passed))[:8]}"
    if found := journal.find(key, Proved):
        return found
    if search.needs_no_search():
        return None
    with journal.running_gate():
        found = search.find(None if allow_broken or not search.environments.existing else repair)
        if problem := found.proof.problem:
            if not (search.environments.existing or search.repository):
                raise Stopped(
                    english(
                        "The {stack} stack does not work on this machine. Mend that, then run `hive resume`.\n{problem}",
                        stack=search.stack.name,
                        problem=problem,
                    )
                )
            if not allow_broken:
                raise BrokenTests("\n".join([problem, *found.recipe.unguarded]))
            found = search.despite(found)
    journal.raise_if_stopped()
    journal.record("note", "", found, key=key)
    return found


def on_users_path(programs: Sequence[str]) -> tuple[str, ...]:
    """Those that the user has installed. A program of HIVE's own environment is not the project's to use."""
    return tuple(name for name in programs if shutil.which(name, path=os.pathsep.join(users_path())))


def require_loopback(environments: Environments, words: str, brief: Brief) -> None:
    """A server that cannot listen would fail every attempt, through no fault of its code."""
    serves = brief.kind == "web" or (not brief.kind and not environments.existing and _SERVES.search(words))
    if serves and (
        obstacle := environments.sandbox.loopback_obstacle(environments.settings.sandbox.allow_tcp)
    ):
        raise Stopped(obstacle)


def require_programs(missing: Sequence[str], is_to_come: Callable[[str], bool]) -> None:
    if lacking := [name for name in missing if not is_to_come(name)]:
        raise Stopped(
            english(
                "A --check calls {name}, which neither the project nor this machine has. Install it or add it to "
                "the project's development dependencies, then try again. If it is to be written, name it in the request.",
                name=lacking[0],
            )
        )
