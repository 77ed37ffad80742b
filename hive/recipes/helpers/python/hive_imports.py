"""Imports the given source files from the installed package, and names each module that they lack there."""

from __future__ import annotations

import importlib
import os
import sys
import sysconfig


def installed_name(path: str) -> str:
    parts = path[: -len(".py")].split("/")
    for start in range(len(parts)):
        if os.path.isfile(os.path.join(sysconfig.get_path("purelib"), *parts[start:]) + ".py"):
            return ".".join(part for part in parts[start:] if part != "__init__")
    return ""


lacking = []
for path in sys.argv[1:]:
    name = installed_name(path) if path.endswith(".py") and not path.endswith("__main__.py") else ""
    try:
        if name:
            importlib.import_module(name)
    except ModuleNotFoundError as error:
        lacking.append(
            f"{path}: error: {error} once the project is installed without its development dependencies"
        )
    except BaseException:  # it needs settings or a display, say, which is no matter of packaging
        continue
sys.exit("\n".join(lacking) or None)
