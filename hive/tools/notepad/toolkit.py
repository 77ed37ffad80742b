"""NotepadToolkit and its presets."""

from dataclasses import dataclass

from hive.tools.base import tool
from hive.tools.notepad.manager import NotepadManager
from hive.tools.stateful import StatefulToolkit, storable

__all__ = ["NotepadManager", "NotepadToolkit", "Preset"]


@dataclass(frozen=True)
class Preset:
    """What the agent is told to use its notepad for."""

    name: str
    instructions: str

    @classmethod
    def default(cls) -> "Preset":
        return cls("default", "Your notepad outlasts this conversation. Write down what you will need later.")

    @classmethod
    def journal(cls) -> "Preset":
        return cls(
            "journal",
            "Your notepad is a personal journal. After a piece of work, reflect on what happened "
            "and how you feel about it.",
        )

    @classmethod
    def evolution(cls) -> "Preset":
        return cls(
            "evolution",
            "Your notepad tracks your growth. Record what you learned, "
            "and each change of strategy with its reason.",
        )

    @classmethod
    def tool_requests(cls) -> "Preset":
        return cls(
            "tool_requests",
            "Your notepad logs missing capabilities. When you lack a tool, record what it would do "
            "and what you needed it for.",
        )

    @classmethod
    def custom(cls, instructions: str) -> "Preset":
        return cls("custom", instructions)


class NotepadToolkit(StatefulToolkit):
    """A persistent scratchpad for journaling and reflection."""

    def __init__(
        self, manager: NotepadManager | None = None, agent_id: str = "", preset: Preset | None = None
    ) -> None:
        self._notepads = manager or NotepadManager()
        self.preset = preset or Preset.default()
        super().__init__(agent_id)

    @property
    def instructions(self) -> str:
        return self.preset.instructions

    @tool()
    def write_notepad(self, content: str) -> str:
        """Append an entry to your notepad."""
        self._notepads.write(self._me, storable("content", content))
        return "Written to your notepad."

    @tool()
    def read_notepad(self) -> str:
        """Read your notepad."""
        return self._notepads.read(self._me) or "Your notepad is empty."

    @tool()
    def clear_notepad(self) -> str:
        """Erase your notepad and start fresh."""
        self._notepads.clear(self._me)
        return "Your notepad is cleared."

    @tool()
    def read_agent_notepad(self, agent_id: str) -> str:
        """Read another agent's notepad."""
        return self._notepads.read(agent_id) or "That agent's notepad is empty."
