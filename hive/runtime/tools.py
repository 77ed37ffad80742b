"""Tools, which are functions that a model may call, and toolkits, which are objects that hold several."""

import asyncio
import copy
import inspect
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

from hive.errors import UsageError
from hive.i18n import tr
from hive.models.types import ToolSchema
from hive.runtime.errors import ToolkitAlreadyBoundError

Function = TypeVar("Function", bound=Callable[..., Any])
_MARK = "__hive_tool__"


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    function: Callable[..., Any] = field(repr=False)
    owner: str = ""  # where it comes from: for messages
    # Turns a model's arguments into the function's, or raises InvalidCall. By default, `parameters` decides.
    check: Callable[[dict[str, Any]], dict[str, Any]] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise UsageError(
                tr("{name!r} cannot name a tool. Use 1 to 64 letters, digits, _ or -.", name=self.name)
            )

    @classmethod
    def from_function(cls, function: Callable[..., Any], owner: str = "") -> "Tool":
        from hive.runtime.schema import Signature

        name, description = getattr(function, _MARK, (None, None))
        signature = Signature(function)
        return cls(
            name or function.__name__,
            description or signature.description,
            signature.parameters,
            function,
            owner or f"{function.__module__}.{function.__qualname__}",
            signature.check,
        )

    def to_schema(self) -> ToolSchema:
        return ToolSchema(self.name, self.description, self.parameters)

    async def call(self, /, **arguments: Any) -> str:
        """Check the arguments and run the tool, in a thread if it blocks. A failure raises ToolError."""
        return await self.prepare(arguments)()

    def prepare(self, arguments: dict[str, Any]) -> Callable[[], Awaitable[str]]:
        """Check the arguments, or raise InvalidCall, and return the call without making it."""
        from hive.runtime.schema import check_against

        checked = self.check(arguments) if self.check else check_against(self.parameters, arguments)
        return partial(self.run, checked)

    async def run(self, checked: dict[str, Any]) -> str:
        """Run the tool on arguments that have been checked."""
        from pydantic_core import to_json

        if inspect.iscoroutinefunction(self.function):
            result = self.function(**checked)
        else:
            result = await asyncio.to_thread(self.function, **checked)
        if inspect.isawaitable(result):
            result = await result
        if result is None:
            return "Done."
        return result if isinstance(result, str) else to_json(result, fallback=str).decode()


def tool(name: str | None = None, description: str | None = None) -> Callable[[Function], Function]:
    """Mark a function or a Toolkit's method as a tool. It can still be called directly."""
    if callable(name):
        raise UsageError(tr("Write @tool() with its parentheses."))

    def mark(function: Function) -> Function:
        setattr(function, _MARK, (name, description))
        return function

    return mark


def collect_tools(*sources: "Callable[..., Any] | Tool | Toolkit") -> list[Tool]:
    """The tools of these functions, tools and toolkits. Two with one name are an error."""
    found: list[Tool] = []
    for source in sources:
        if isinstance(source, Toolkit):
            found += source.get_tools()
        else:
            found.append(source if isinstance(source, Tool) else Tool.from_function(source))
    refuse_collisions((item.name, item.owner) for item in found)
    return found


def refuse_collisions(names_and_owners: Iterable[tuple[str, str]]) -> None:
    owners: dict[str, str] = {}
    for name, owner in names_and_owners:
        if name in owners:
            raise UsageError(
                tr(
                    "{first} and {second} both have a tool named {name}. Leave one of the two out.",
                    first=owners[name],
                    second=owner,
                    name=name,
                )
            )
        owners[name] = owner


class Toolkit:
    """Subclass it and mark methods with `@tool()`. A subclass need not call `super().__init__()`."""

    _agent_id: str = ""

    @property
    def instructions(self) -> str:
        """Guidance that joins the system message of an agent with this toolkit."""
        return ""

    @property
    def agent_id(self) -> str:
        return self._agent_id

    @property
    def is_bound(self) -> bool:
        return bool(self._agent_id)

    def bind(self, agent_id: str) -> None:
        """Say whose toolkit this is. Notes, tasks and inboxes are kept under that name."""
        if self._agent_id not in ("", agent_id):
            raise ToolkitAlreadyBoundError(
                tr(
                    "This {toolkit} belongs to {owner}. Make another, or call rebind().",
                    toolkit=type(self).__name__,
                    owner=self._agent_id,
                )
            )
        self.rebind(agent_id)

    def rebind(self, agent_id: str) -> None:
        """Hand the toolkit to an agent. Override this to replace whatever is kept for each agent."""
        self._agent_id = agent_id

    def bound_to(self, agent_id: str) -> Self:
        """This toolkit, bound to the agent; or a copy, if it already works for another."""
        if self._agent_id in ("", agent_id):
            self.bind(agent_id)
            return self
        twin = copy.copy(self)
        twin.rebind(agent_id)
        return twin

    @classmethod
    def declared_tools(cls) -> dict[str, str]:
        """Each marked method's name by its tool's name, in the order of the source."""
        marks = {
            method: getattr(member, _MARK)
            for base in reversed(cls.__mro__)
            for method, member in vars(base).items()
            if hasattr(member, _MARK)
        }
        return {name or method: method for method, (name, _) in marks.items()}

    def get_tools(self) -> list[Tool]:
        return [
            replace(Tool.from_function(getattr(self, method), type(self).__name__), name=name)
            for name, method in self.declared_tools().items()
        ]
