"""The one loop behind every way of running an agent."""

import inspect
from collections.abc import Sequence
from typing import Any

from hive.i18n import tr
from hive.models.types import Message, OnText, Reply, Request, ToolCall
from hive.runtime import calls, events
from hive.runtime.context import RunContext, current_run
from hive.runtime.definition import AgentDefinition, Guardrail, Hook
from hive.runtime.errors import InvalidCall
from hive.runtime.tasks import Task, TaskResult, TaskStatus
from hive.runtime.window import fit


class AgentRun:
    """One task. The first agent's limits, runner, hooks and guardrails hold through every handoff."""

    def __init__(
        self,
        agent: AgentDefinition,
        task: Task,
        *,
        data: Any = None,
        max_tool_rounds: int | None = None,
        on_text: OnText | None = None,
        hooks: Sequence[Hook] = (),
    ) -> None:
        parent = current_run.get()
        self.first = self.agent = agent
        self.task = task
        self.max_steps = agent.max_steps if max_tool_rounds is None else max_tool_rounds + 1
        self.max_tool_rounds = self.max_steps if max_tool_rounds is None else max_tool_rounds
        self.on_text = on_text
        self.hooks = [*agent.hooks, *hooks]
        self.context = RunContext(parent.data if parent and data is None else data, agent.name, parent=parent)
        self.output = agent.output
        self.messages = [message for message in task.history if message.role != "system"]
        self.messages.append(Message("user", task.instruction))
        self.reply = Reply(Message("assistant"))
        self.value: Any = None
        self.steps = self.tool_calls = 0

    async def finish(self) -> TaskResult:
        token = current_run.set(self.context)
        try:
            await self._emit(events.RunStarted(self.task))
            result = await self._loop()
            await self._emit(events.RunFinished(result))
            return result
        finally:
            self.first.usage += self.context.usage
            current_run.reset(token)

    async def _loop(self) -> TaskResult:
        if objection := await self._guard(self.first.input_guardrails, self.task.instruction):
            return self._result(TaskStatus.BLOCKED, objection)
        self.messages.insert(0, await self._system_message())
        malformed = 0
        while self.steps < self.max_steps:
            await self._ask()
            if self.reply.message.tool_calls:
                if self.steps > self.max_tool_rounds:
                    break
                well_formed = await self._call_tools()
                if self.first.stop_when and self.first.stop_when(self.messages):
                    return await self._complete()
            elif self.reply.stop == "length":
                return await self._end(TaskStatus.FAILED, tr("The answer was cut off. Raise max_tokens."))
            elif self.reply.stop == "refusal":
                return await self._end(TaskStatus.FAILED, tr("The model declined to answer."))
            elif well_formed := self._read_answer():
                return await self._complete()
            malformed = 0 if well_formed else malformed + 1
            if malformed >= self.first.max_malformed:
                last = self.messages[-1].content
                error = tr("{count} malformed replies in a row. The last: {last}", count=malformed, last=last)
                return await self._end(TaskStatus.FAILED, error)
        return await self._end(TaskStatus.MAX_STEPS, tr("No answer within {count} steps.", count=self.steps))

    async def _system_message(self) -> Message:
        parts = [self.agent.system_text(), await self.agent.recall(self.task.instruction)]
        parts.append(self.output.instructions if self.output else "")
        return Message("system", "\n\n".join(filter(None, parts)))

    async def _ask(self) -> None:
        agent = self.agent
        tools = tuple(item.to_schema() for item in agent.get_tools())
        # Many servers stop calling tools once a reply is constrained, and constrain only to an object.
        schema = self.output.schema if self.output and not tools else {}
        request = Request(
            messages=tuple(self.messages),
            tools=tools,
            schema=schema if schema.get("type") == "object" else None,
            max_tokens=agent.max_tokens,
            temperature=agent.temperature,
        )
        request = fit(request, agent.model.capabilities().context_tokens)
        await self._emit(events.ModelAsked(request))
        self.reply = await agent.model.generate(request, self.on_text)
        self.steps += 1
        self.context.spend(self.reply.usage)
        self.messages.append(self.reply.message)
        await self._emit(events.ModelReplied(self.reply))

    async def _call_tools(self) -> bool:
        """Run the reply's calls in order, and say whether any was well formed.

        That, like a handoff, depends only on the calls and their results, so a `tool_runner` that answers
        from a record leads the run down the same path.
        """
        tools = {item.name: item for item in self.agent.get_tools()}
        targets = self.agent.handoff_targets()
        limit = min(self.agent.max_result_chars, self.agent.model.capabilities().context_tokens)
        successor: AgentDefinition | None = None
        well_formed = False
        for call in self.reply.message.tool_calls:
            try:
                if self.reply.stop == "length":
                    raise InvalidCall(calls.CUT_OFF)
                if successor:
                    raise InvalidCall(f"Not run: {successor.name} has taken over.")
                run = calls.prepare(call, tools, limit)
                well_formed = True
            except InvalidCall as mistake:
                run = calls.refusal(call, mistake, limit)
            if not (await self._call_tool(call, run)).is_error:
                successor = successor or targets.get(call.name)
        if successor:
            await self._hand_off(successor)
        return well_formed

    async def _call_tool(self, call: ToolCall, run: calls.RunCall) -> Message:
        await self._emit(events.ToolStarted(call))
        runner = self.first.tool_runner or self.agent.tool_runner
        result = await (runner(call, run) if runner else run())
        self.tool_calls += 1
        self.messages.append(result)
        await self._emit(events.ToolFinished(call, result))
        return result

    async def _hand_off(self, successor: AgentDefinition) -> None:
        source, self.agent, self.context.agent = self.agent.name, successor, successor.name
        self.output = self.first.output or successor.output
        self.messages[0] = await self._system_message()
        await self._emit(events.HandedOff(source, successor.name))

    def _read_answer(self) -> bool:
        try:
            self.value = self.output.parse(self.reply.message.content) if self.output else None
        except ValueError as mistake:
            self.messages.append(Message("user", str(mistake)))
            return False
        return True

    async def _complete(self) -> TaskResult:
        result = await self._end(TaskStatus.COMPLETED)
        if result.status is TaskStatus.COMPLETED:
            await self.agent.remember(self.task.instruction, result.output)
        return result

    async def _end(self, status: TaskStatus, error: str = "") -> TaskResult:
        """However a run ends, no output leaves it without passing the guardrails."""
        output = self.reply.message.content
        successors = self.agent.output_guardrails if self.agent is not self.first else []
        guardrails = [*self.first.output_guardrails, *successors] if output or not error else []
        if objection := await self._guard(guardrails, output):
            return self._result(TaskStatus.BLOCKED, objection)
        return self._result(status, error, output, self.value)

    def _result(self, status: TaskStatus, error: str, output: str = "", value: Any = None) -> TaskResult:
        return TaskResult(
            status=status,
            output=output,
            value=value,
            error=error,
            agent=self.agent.name,
            steps_taken=self.steps,
            tool_calls_made=self.tool_calls,
            messages=tuple(self.messages),
            usage=self.context.usage,
            stop=self.reply.stop,
        )

    async def _guard(self, guardrails: Sequence[Guardrail], text: str) -> str:
        for guardrail in guardrails:
            if objection := await _settled(guardrail(text, self.context)):
                return str(objection)
        return ""

    async def _emit(self, event: events.Event) -> None:
        for hook in [*self.hooks, *(hook for hook in self.agent.hooks if hook not in self.hooks)]:
            await _settled(hook(event, self.context))


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
