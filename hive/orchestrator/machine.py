"""The whole flow of a build: 12 states and 23 transitions. There is no other way from state to state."""

from dataclasses import dataclass
from typing import NamedTuple

from hive.builds.checkpoint import Checkpoint
from hive.builds.states import State


class Transition(NamedTuple):
    source: State
    trigger: str
    target: State


TRANSITIONS = (
    Transition(State.IDLE, "idea", State.ARCHITECTING),
    Transition(State.IDLE, "ready_brief", State.PLANNING),
    Transition(State.ARCHITECTING, "drafted", State.CONFIRMING),
    Transition(State.ARCHITECTING, "no_brief", State.FAILED),
    Transition(State.CONFIRMING, "answered", State.ARCHITECTING),
    Transition(State.CONFIRMING, "confirmed", State.PLANNING),
    Transition(State.PLANNING, "planned", State.DISPATCH),
    Transition(State.PLANNING, "no_plan", State.FAILED),
    Transition(State.DISPATCH, "working", State.EXECUTING),
    Transition(State.DISPATCH, "all_accepted", State.VERIFYING),
    Transition(State.EXECUTING, "attempt_ended", State.REVIEWING),
    Transition(State.REVIEWING, "pass", State.DISPATCH),
    Transition(State.REVIEWING, "minor", State.RETRY),
    Transition(State.REVIEWING, "fatal", State.REPLAN),
    Transition(State.RETRY, "try_again", State.DISPATCH),
    Transition(State.RETRY, "exhausted", State.REPLAN),
    Transition(State.REPLAN, "plan_again", State.PLANNING),
    Transition(State.REPLAN, "give_up", State.FAILED),
    Transition(State.VERIFYING, "verified", State.DONE),
    Transition(State.VERIFYING, "needs_repair", State.REPLAN),
    Transition(State.FAILED, "resume_brief", State.ARCHITECTING),
    Transition(State.FAILED, "resume_plan", State.REPLAN),
    Transition(State.DONE, "change", State.ARCHITECTING),
)


@dataclass(frozen=True)
class Move:
    """What a state's handler decided."""

    trigger: str  # empty where the state stays, and its handler is called again
    reason: str
    task: str = ""
    checkpoint: Checkpoint | None = None  # where the build stands after it, if more than its state changes


class BuildMachine:
    def __init__(self, state: State) -> None:
        from transitions import Machine

        rows = [[row.trigger, row.source.value, row.target.value] for row in TRANSITIONS]
        states = [state.value for state in State]
        self._machine = Machine(states=states, transitions=rows, initial=state.value, auto_transitions=False)

    def fire(self, trigger: str) -> State:
        """Take a transition, or raise `transitions.MachineError` if the table does not list it here."""
        self._machine.trigger(trigger)
        return State(self._machine.state)
