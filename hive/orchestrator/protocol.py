"""The JSON Schema of each file in a build's workspace."""

from typing import Any

import msgspec

from hive.orchestrator.budget import Tally
from hive.orchestrator.checkpoint import Checkpoint
from hive.storage.audit import Event
from hive.storage.records import AttemptResult, Brief, BuildRequest, PlannedTask, Review, Verification

# The first pattern that matches a path names its record.
FILES = {
    "request.json": BuildRequest,
    "checkpoint.json": Checkpoint,
    "budget.json": Tally,
    "project_brief.json": Brief,
    "briefs/*.json": Brief,
    "tasks/*.json": PlannedTask,
    "results/verification-*.json": Verification,
    "results/*.json": AttemptResult,
    "reviews/*.json": Review,
    "audit/*.json": Event,
}


def schemas() -> dict[str, dict[str, Any]]:
    return {pattern: msgspec.json.schema(record) for pattern, record in FILES.items()}
