"""One handler a state. Each changes the checkpoint and names a transition; none fires one."""

from collections.abc import Callable

from hive.builds.states import State
from hive.orchestrator.context import BuildContext
from hive.orchestrator.machine import Move
from hive.orchestrator.states import briefing, planning, verifying, working
from hive.orchestrator.versions import next_version

HANDLERS: dict[State, Callable[[BuildContext], Move]] = {
    State.IDLE: briefing.idle,
    State.ARCHITECTING: briefing.architecting,
    State.CONFIRMING: briefing.confirming,
    State.PLANNING: planning.planning,
    State.DISPATCH: working.dispatch,
    State.EXECUTING: working.executing,
    State.REVIEWING: working.reviewing,
    State.RETRY: working.retry,
    State.REPLAN: planning.replan,
    State.VERIFYING: verifying.verifying,
    State.DONE: lambda context: next_version(context.build, context.checkpoint),
    State.FAILED: planning.failed,
}
