"""Child agents for subtasks."""

from hive.tools.sub_agents.toolkit import RunChild, SubAgentManager, SubAgentToolkit

__all__ = ["RunChild", "SubAgentManager", "SubAgentToolkit"]
