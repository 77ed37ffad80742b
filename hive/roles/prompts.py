"""Prompts are templates under `agents/`. The user's copy of a file wins."""

import re
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.paths import layers

if TYPE_CHECKING:
    from jinja2 import Environment

_borrowed: tuple[Path, ...] = ()


def borrow_prompts(folder: Path) -> None:
    """From now on this process reads only `folder/agents`, as a cluster's worker does its orchestrator's."""
    global _borrowed
    _borrowed = (folder,)


def constitution() -> str:
    paths = (layer / "agents/constitution.md" for layer in _borrowed or layers())
    return next(path for path in paths if path.is_file()).read_text("utf-8-sig", "replace")


def render(*names: str, **values: object) -> str:
    """The first of these templates that exists, filled in."""
    from jinja2 import TemplateError

    try:
        return _templates(_borrowed or layers()).select_template(names).render(values).strip()
    except (TemplateError, UnicodeDecodeError) as error:
        raise UsageError(
            tr(
                "The prompt agents/{name} is broken: {error}. Mend or delete your copy.",
                name=names[0],
                error=error,
            )
        ) from error


def fenced(text: str, language: str = "") -> str:
    """A block that the text inside cannot close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


@cache
def _templates(folders: tuple[Path, ...]) -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader([folder / "agents" for folder in folders], encoding="utf-8-sig"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["fenced"] = fenced
    environment.globals["python"] = f"{sys.version_info.major}.{sys.version_info.minor}"
    return environment
