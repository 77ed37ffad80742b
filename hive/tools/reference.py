"""A toolkit's tools as people read about them, taken from its class without making one."""

import json
from typing import Any

from hive.runtime.tools import Tool, Toolkit


def describe(kind: type[Toolkit]) -> list[dict[str, Any]]:
    """Each tool's name, its parameters with their defaults, and its description."""
    found = []
    for name, method in kind.declared_tools().items():
        tool = Tool.from_function(getattr(kind, method))
        parameters = [
            f"{key}={json.dumps(schema['default'], ensure_ascii=False)}" if "default" in schema else key
            for key, schema in tool.parameters["properties"].items()
            if key != "self"
        ]
        found.append({"name": name, "parameters": parameters, "description": tool.description})
    return found
