"""What a build may ask its user."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from hive.storage.records import Brief


@dataclass(frozen=True)
class Question:
    """To a brief, "" or "yes" confirms and other words amend. The other two need a "yes"."""

    kind: Literal["brief", "no_sandbox", "download"]
    text: str = ""
    brief: Brief | None = None


Ask = Callable[[Question], str]
