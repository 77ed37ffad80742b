"""The states that a build can be in. `orchestrator/machine.py` has the transitions."""

from enum import StrEnum


class State(StrEnum):
    IDLE = "IDLE"
    ARCHITECTING = "ARCHITECTING"
    CONFIRMING = "CONFIRMING"
    PLANNING = "PLANNING"
    DISPATCH = "DISPATCH"
    EXECUTING = "EXECUTING"
    REVIEWING = "REVIEWING"
    RETRY = "RETRY"
    REPLAN = "REPLAN"
    VERIFYING = "VERIFYING"
    DONE = "DONE"
    FAILED = "FAILED"
