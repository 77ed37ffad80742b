"""What an agent is: a model, its instructions, its tools and its limits."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, Protocol

from hive.errors import UsageError
from hive.i18n import tr
from hive.models.types import Message, Model, Usage
from hive.runtime.calls import ToolRunner
from hive.runtime.context import RunContext
from hive.runtime.events import Event
from hive.runtime.tools import Tool, Toolkit, collect_tools
from hive.text import one_line

Guardrail = Callable[[str, RunContext], str | Awaitable[str | None] | None]  # returns its objection, if any
Hook = Callable[[Event, RunContext], object]


class AnswerFormat(Protocol):
    schema: dict[str, Any]
    instructions: str

    def parse(self, text: str) -> Any: ...


class Memory(Protocol):
    """The part of SemanticMemory that an agent uses. What `search` finds has a `thought`."""

    async def search(self, query: str, top_k: int = ...) -> Sequence[Any]: ...

    async def store(self, thought: str, metadata: dict[str, Any] | None = ...) -> object: ...


class AgentDefinition:
    def __init__(
        self,
        name: str,
        model: Model,
        instructions: str = "",
        system_prompt: str = "",
        toolkits: Iterable[Toolkit] | None = None,
        tools: Iterable[Tool | Callable[..., Any]] | None = None,
        memory: Memory | None = None,
        max_steps: int = 25,
        *,
        agent_id: str = "",
        description: str = "",
        temperature: float | None = None,
        max_tokens: int = 4096,
        max_malformed: int = 3,
        max_result_chars: int = 40_000,
        output_type: Any = None,
        handoffs: Iterable["AgentDefinition"] = (),
        input_guardrails: Iterable[Guardrail] = (),
        output_guardrails: Iterable[Guardrail] = (),
        hooks: Iterable[Hook] = (),
        tool_runner: ToolRunner | None = None,
        stop_when: Callable[[Sequence[Message]], bool] | None = None,
    ) -> None:
        if not name.strip():
            raise UsageError(tr("An agent needs a name."))
        if not hasattr(model, "generate"):
            raise UsageError(tr("{model!r} is not a model. Pass one such as Anthropic.lite().", model=model))
        if min(max_steps, max_tokens, max_malformed, max_result_chars) < 1:
            raise UsageError(
                tr("max_steps, max_tokens, max_malformed and max_result_chars must be 1 or more.")
            )
        self.name = name
        self.agent_id = agent_id or name
        self.description = description
        self.model = model
        self.instructions = instructions
        self.system_prompt = system_prompt
        self.memory = memory
        self.max_steps = max_steps
        self.temperature = temperature
        self.max_tokens = max_tokens
        self.max_malformed = max_malformed
        self.max_result_chars = max_result_chars
        self.output = None if output_type is None else _output(output_type)
        self.handoffs = list(handoffs)
        self.input_guardrails = list(input_guardrails)
        self.output_guardrails = list(output_guardrails)
        self.hooks = list(hooks)
        self.tool_runner = tool_runner
        self.stop_when = stop_when
        self.usage = Usage()  # of all its runs
        self.toolkits = [toolkit.bound_to(self.agent_id) for toolkit in toolkits or ()]
        self._tools = collect_tools(*self.toolkits, *(tools or ()))
        self.get_tools()  # refuses colliding handoffs now, before a model is paid

    def get_tools(self) -> list[Tool]:
        """Every tool that the model is offered, handoffs included."""
        return collect_tools(*self._tools, *(agent._handoff_tool() for agent in self.handoffs))

    def handoff_targets(self) -> dict[str, "AgentDefinition"]:
        return {agent._handoff_tool().name: agent for agent in self.handoffs}

    def system_text(self) -> str:
        own = [self.system_prompt, self.instructions]
        parts = [
            *(own if any(own) else [f"You are {self.name}."]),
            *(kit.instructions for kit in self.toolkits),
        ]
        return "\n\n".join(filter(None, parts))

    async def recall(self, instruction: str) -> str:
        found = await self.memory.search(instruction, top_k=3) if self.memory is not None else ()
        lines = [f"- {one_line(record.thought, 600)}" for record in found]
        return "\n".join(["From your memory, which may be out of date:", *lines]) if lines else ""

    async def remember(self, instruction: str, output: str) -> None:
        if self.memory is not None and output:
            thought = f"Asked: {one_line(instruction, 250)}\nAnswered: {one_line(output, 330)}"
            await self.memory.store(thought, {"type": "task"})

    def _handoff_tool(self) -> Tool:
        # Tool names are ASCII, so any other letter is spelled as its code point.
        slug = re.sub(r"[^\w-]+", "_", self.name)
        slug = "".join(letter if letter.isascii() else f"u{ord(letter):x}" for letter in slug)
        return Tool(
            f"transfer_to_{slug}"[:64],
            f"Hand the conversation to {self.name}. {self.description}".strip(),
            {"type": "object", "properties": {}},
            lambda: f"{self.name} has taken over.",
            owner=self.name,
            check=lambda _: {},
        )


def _output(kind: Any) -> AnswerFormat:
    from hive.runtime.output import Output

    return Output(kind)
