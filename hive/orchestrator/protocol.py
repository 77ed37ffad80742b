"""The JSON Schema of each file in a build's workspace."""

from typing import Any

import msgspec

from hive.builds.advice import Advice
from hive.builds.budget import Tally
from hive.builds.checkpoint import Checkpoint
from hive.builds.store import KEPT_TWICE
from hive.storage.audit import Event

# The first pattern that matches a path names its record.
FILES = {
    **KEPT_TWICE,
    "checkpoint.json": Checkpoint,
    "budget.json": Tally,
    "advice/*.json": Advice,
    "audit/*.json": Event,
}


def schemas() -> dict[str, dict[str, Any]]:
    return {pattern: msgspec.json.schema(record) for pattern, record in FILES.items()}
