"""The ways to run an agent."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from hive.models.types import OnText
from hive.runtime.blocking import block_on
from hive.runtime.definition import AgentDefinition
from hive.runtime.errors import RunFailed
from hive.runtime.events import Event, TextDelta
from hive.runtime.loop import AgentRun
from hive.runtime.tasks import Task, TaskResult, TaskStatus


class Agent(AgentDefinition):
    """Asks a model and runs the tools it calls, until it answers. docs/agents.md describes each option."""

    async def run(self, task: Task | str, *, data: Any = None, on_text: OnText | None = None) -> TaskResult:
        """Work on a task. `data` reaches tools, hooks and guardrails as `RunContext.data`."""
        return await AgentRun(self, _task(task), data=data, on_text=on_text).finish()

    def run_sync(self, task: Task | str, *, data: Any = None, on_text: OnText | None = None) -> TaskResult:
        return block_on(self.run(task, data=data, on_text=on_text))

    async def run_once(self, message: str, context: str | None = None, max_tool_rounds: int = 5) -> str:
        """The answer to one message, or RunFailed. `context` is background for the model to read first."""
        task = Task(f"{context}\n\n{message}" if context else message)
        result = await AgentRun(self, task, max_tool_rounds=max_tool_rounds).finish()
        if result.status is not TaskStatus.COMPLETED:
            raise RunFailed(f"{self.name}: {result.error}")
        return result.output

    def run_once_sync(self, message: str, context: str | None = None, max_tool_rounds: int = 5) -> str:
        return block_on(self.run_once(message, context, max_tool_rounds))

    async def stream(self, task: Task | str, *, data: Any = None) -> AsyncGenerator[Event, None]:
        """Yield a run's events, the last being RunFinished. Closing the stream cancels the run."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        run = AgentRun(
            self,
            _task(task),
            data=data,
            on_text=lambda text: queue.put_nowait(TextDelta(text)),
            hooks=[lambda event, _: queue.put_nowait(event)],
        )
        running = asyncio.create_task(run.finish())
        running.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
            await running
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)


def _task(task: Task | str) -> Task:
    return Task(task) if isinstance(task, str) else task
