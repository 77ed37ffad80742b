"""The agents' cycle: payday, one goal for each agent that has one, and the ageing of sub-agents."""

import asyncio
import logging
import time
from dataclasses import dataclass
from pathlib import Path

from hive.daemon.agents.agenda import Agenda
from hive.daemon.agents.journal import TurnOver
from hive.daemon.agents.pursuit import pursue
from hive.errors import HiveError
from hive.i18n import tr
from hive.memory.agents import AgentRecord
from hive.memory.goals import Goal
from hive.memory.store import HiveStore
from hive.models.errors import ContextOverflow
from hive.runtime import TaskStatus
from hive.text import one_line
from hive.tools.sub_agents import SubAgentManager

log = logging.getLogger(__name__)

CONCURRENT_GOALS = 8
MAX_STALLS = 5
# A cycle waits this long for the goals it started. Slower ones go on beside the next cycles.
PATIENCE_SECONDS = 10
FIRST_RETRY_SECONDS = 15
LONGEST_RETRY_SECONDS = 600


@dataclass(frozen=True)
class _Hold:
    seconds: float
    until: float


class AgentCycles:
    def __init__(self, hive_dir: Path, store: HiveStore, *, test_mode: bool) -> None:
        self._hive_dir = hive_dir
        self._store = store
        self._test_mode = test_mode
        self._agenda = Agenda(store.database)
        self._sub_agents = SubAgentManager(store, hive_dir)
        self._turns: dict[str, asyncio.Task[None]] = {}
        self._holds: dict[str, _Hold] = {}
        self._slots = asyncio.Semaphore(CONCURRENT_GOALS)

    async def run_cycle(self) -> None:
        await self._agenda.begin_cycle()
        agents = await self._store.agents.living()
        free = [agent for agent in agents if self._is_free(agent.agent_id)]
        goals = await self._agenda.next_goals([agent.agent_id for agent in free])
        started = {
            agent.agent_id: asyncio.create_task(self._take_turn(agent, goals[agent.agent_id]))
            for agent in free
            if agent.agent_id in goals
        }
        self._turns |= started
        if started:
            await asyncio.wait(started.values(), timeout=PATIENCE_SECONDS)
        self._turns = {agent_id: turn for agent_id, turn in self._turns.items() if not turn.done()}
        # A turn counts as one cycle however long it takes, and an outage counts as none.
        for agent in agents:
            is_ageing = agent.parent_id and self._is_free(agent.agent_id)
            if is_ageing and await self._sub_agents.age(agent.agent_id):
                log.info(tr("Sub-agent {agent} expired.", agent=agent.agent_id))

    async def drain(self) -> None:
        if self._turns:
            await asyncio.wait(self._turns.values())

    async def interrupt(self) -> None:
        for turn in self._turns.values():
            turn.cancel()
        await self.drain()

    def _is_free(self, agent_id: str) -> bool:
        hold = self._holds.get(agent_id)
        return agent_id not in self._turns and (hold is None or hold.until <= time.monotonic())

    async def _take_turn(self, agent: AgentRecord, goal: Goal) -> None:
        try:
            async with self._slots:
                await self._work(agent, goal)
        except asyncio.CancelledError:
            await self._agenda.pause(goal)
            raise
        except Exception:
            # The goal stays pending, and its stalls bound the tries.
            log.exception(tr("{agent} could not work on {goal}.", agent=agent.agent_id, goal=goal.goal_id))

    async def _work(self, agent: AgentRecord, goal: Goal) -> None:
        if goal.stalls >= MAX_STALLS:
            reason = tr("Given up: it broke off {count} times at the same step.", count=goal.stalls)
            await self._finish(goal, reason, succeeded=False)
            return
        await self._agenda.start(goal)
        try:
            result = await pursue(self._hive_dir, self._store, agent, goal, test_mode=self._test_mode)
        except TurnOver:
            await self._agenda.pause(goal)
        except ContextOverflow as error:
            await self._finish(goal, str(error), succeeded=False)
        except HiveError as error:
            await self._hold(goal, str(error))
        else:
            succeeded = result.status is TaskStatus.COMPLETED
            await self._finish(goal, result.output if succeeded else result.error, succeeded=succeeded)

    async def _finish(self, goal: Goal, result: str, *, succeeded: bool) -> None:
        await self._agenda.finish(goal, result, succeeded=succeeded)
        self._holds.pop(goal.agent_id, None)
        names = {"agent": goal.agent_id, "goal": goal.goal_id, "result": one_line(result, 200)}
        log.info(
            tr("{agent} completed {goal}: {result}", **names)
            if succeeded
            else tr("{agent} failed at {goal}: {result}", **names)
        )

    async def _hold(self, goal: Goal, reason: str) -> None:
        """A cap, a missing key or an outage is no verdict on the goal: it waits, and is tried again."""
        earlier = self._holds.get(goal.agent_id)
        seconds = min(earlier.seconds * 2, LONGEST_RETRY_SECONDS) if earlier else FIRST_RETRY_SECONDS
        self._holds[goal.agent_id] = _Hold(seconds, time.monotonic() + seconds)
        await self._agenda.pause(goal, reason)
        if reason != goal.result:
            log.warning(tr("{agent} waits: {reason}", agent=goal.agent_id, reason=one_line(reason, 500)))
