"""A scratchpad that outlasts a run."""

from hive.tools.notepad.toolkit import NotepadManager, NotepadToolkit, Preset

__all__ = ["NotepadManager", "NotepadToolkit", "Preset"]
