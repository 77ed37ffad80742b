"""Child agents for subtasks."""

from hive.tools.sub_agents.manager import RunChild, SubAgentManager
from hive.tools.sub_agents.toolkit import SubAgentToolkit

__all__ = ["RunChild", "SubAgentManager", "SubAgentToolkit"]
