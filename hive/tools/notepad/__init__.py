"""A scratchpad that outlasts a run."""

from hive.tools.notepad.manager import NotepadManager
from hive.tools.notepad.toolkit import NotepadToolkit, Preset

__all__ = ["NotepadManager", "NotepadToolkit", "Preset"]
