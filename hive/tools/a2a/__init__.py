"""Typed, threaded messages between agents."""

from hive.tools.a2a.store import A2AMessage, A2AStore, MessageType
from hive.tools.a2a.toolkit import A2AToolkit

__all__ = ["A2AMessage", "A2AStore", "A2AToolkit", "MessageType"]
