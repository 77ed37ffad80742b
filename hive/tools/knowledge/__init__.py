"""Notes that can be searched."""

from hive.tools.knowledge.toolkit import KnowledgeToolkit

__all__ = ["KnowledgeToolkit"]
