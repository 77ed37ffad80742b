"""Fill the table of toolkits in docs/agents.md from the code: `python scripts/toolkit_reference.py`."""

import inspect
import re
from pathlib import Path

import hive
from hive.tools.reference import describe
from hive.workspace.sandbox import UNCONFINED

PAGE = Path(__file__).resolve().parent.parent / "docs" / "agents.md"
_GENERATED = re.compile(r"(<!-- generated -->\n).*?(<!-- end -->)", re.DOTALL)


def signature(function: object) -> str:
    """The parameters and their defaults, without the annotations."""
    assert callable(function)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(bare)).replace(repr(UNCONFINED), "UNCONFINED").replace("'", '"')


def row(name: str) -> str:
    kind = getattr(hive, name)
    if tools := describe(kind):
        title, calls = (
            name + signature(kind),
            [f"{each['name']}({', '.join(each['parameters'])})" for each in tools],
        )
    else:  # its tools are a server's, so its methods are listed
        methods = ("from_stdio", "from_config", "get_tools", "close")
        title, calls = name, [each + signature(getattr(kind, each)) for each in methods]
    package = kind.__module__.split(".")[2]
    return f"| `{package}` | `{title}` | {', '.join(f'`{each}`' for each in calls)} |\n"


def render(page: str) -> str:
    rows = sorted(row(name) for name in hive.__all__ if name.endswith("Toolkit") and name != "Toolkit")
    table = "".join(["| Name | Class | Tools |\n|---|---|---|\n", *rows])
    return _GENERATED.sub(lambda match: f"{match[1]}{table}{match[2]}", page)


if __name__ == "__main__":
    PAGE.write_text(render(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
