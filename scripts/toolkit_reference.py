"""Fill the generated parts of docs/toolkits.md from the code: `python scripts/toolkit_reference.py`."""

import inspect
import re
from pathlib import Path

import hive
from hive.tools.reference import describe
from hive.workspace.sandbox import UNCONFINED

PAGE = Path(__file__).resolve().parent.parent / "docs" / "toolkits.md"
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def signature(function: object) -> str:
    """The parameters and their defaults, without the annotations."""
    assert callable(function)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(bare)).replace(repr(UNCONFINED), "UNCONFINED").replace("'", '"')


def reference(name: str) -> str:
    kind = getattr(hive, name)
    if tools := describe(kind):
        lines = [f"`{name}{signature(kind)}`", "", "| Tool | Parameters | What the model is told |"]
        rows = [(each["name"], each["parameters"], each["description"]) for each in tools]
    else:
        lines = ["| Method | Parameters | What it does |"]
        methods = [getattr(kind, each) for each in ("from_stdio", "from_config", "get_tools", "close")]
        rows = [(each.__name__, signature(each)[1:-1].split(", "), each.__doc__) for each in methods]
    lines.append("|---|---|---|")
    for title, parameters, description in rows:
        lines.append(
            f"| `{title}` | {', '.join(f'`{each}`' for each in parameters if each)} | {description} |"
        )
    return "\n".join(lines) + "\n"


def render(page: str) -> str:
    return _GENERATED.sub(lambda match: f"{match[1]}{reference(match[2])}{match[3]}", page)


if __name__ == "__main__":
    PAGE.write_text(render(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
