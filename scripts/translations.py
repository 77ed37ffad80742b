"""List what the Chinese catalogue lacks or should lose: `python scripts/translations.py`.

With `--sync`, first drop stale entries, move the rest to their areas, and add an empty one for each new message.
"""

import ast
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from string import Formatter

from hive.i18n import LOCALES

ROOT = Path(__file__).resolve().parent.parent
CHINESE = LOCALES / "zh"
CLICK = "click"  # keyed by Click's own words, which are not in this source

_BUILDING = "api entry orchestrator attempts builds learning gates roles engines cluster/pool"
# The first that fits a message's file is its area.
AREAS = {
    "build": tuple(f"hive/{name}" for name in _BUILDING.split()),
    "commands": ("hive/cli/commands",),
    "report": ("hive/report",),
    "screens": ("hive/cli",),
    "forges": ("hive/forges", "hive/daemon/labels"),
    "remote": ("hive/integrations/remote", "hive/daemon/remote"),
    "daemon": ("hive/daemon", "hive/cluster"),
    "models": ("hive/models",),
    "settings": ("hive/settings", "hive/storage"),
    "recipes": ("hive/recipes",),
    "workspace": ("hive/workspace",),
    "agents": ("",),
}

Catalogue = dict[str, dict[str, str]]  # area -> English template -> Chinese


def extract(root: Path = ROOT) -> tuple[dict[str, str], list[str]]:
    """The area of each template, and the places where a template is not a literal."""
    areas: dict[str, str] = {}
    not_literal = []
    for path in sorted([*root.glob("hive/**/*.py"), *root.glob("governance/*.py")]):
        name = path.relative_to(root).as_posix()
        for call in _calls(path) if name not in ("hive/i18n.py", "hive/storage/encoding.py") else ():
            match call.args:
                case [ast.Constant(value=str(template))]:
                    area = next(area for area, folders in AREAS.items() if name.startswith(folders))
                    areas[template] = min(areas.get(template, area), area, key=list(AREAS).index)
                case _:
                    not_literal.append(f"{name}:{call.lineno}")
    return areas, not_literal


def _calls(path: Path) -> list[ast.Call]:
    source = path.read_text(encoding="utf-8")
    if "tr(" not in source and "english(" not in source:
        return []
    calls = [
        node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name)
        and node.func.id in ("tr", "english")
    ]
    return sorted(calls, key=lambda each: (each.lineno, each.col_offset))


def read() -> Catalogue:
    return {path.stem: json.loads(path.read_bytes()) for path in sorted(CHINESE.glob("*.json"))}


def problems(catalogue: Catalogue, root: Path = ROOT) -> Iterator[str]:
    areas, not_literal = extract(root)
    yield from (f"{place}: the template is not a literal" for place in not_literal)
    for template, area in areas.items():
        if not catalogue.get(area, {}).get(template):
            yield f"{area}.json lacks {json.dumps(template, ensure_ascii=False)}"
    for area, entries in catalogue.items():
        for template, chinese in entries.items():
            if area != CLICK and areas.get(template) != area:
                yield f"{area}.json has the stale {json.dumps(template, ensure_ascii=False)}"
            elif chinese and placeholders(chinese) != placeholders(template):
                yield f"{area}.json changes the placeholders of {json.dumps(template, ensure_ascii=False)}"


def placeholders(template: str) -> set[tuple[str | None, ...]]:
    return {field[1:] for field in Formatter().parse(template) if field[1] is not None}


def sync() -> None:
    known = {
        template: chinese for entries in read().values() for template, chinese in entries.items() if chinese
    }
    catalogue: Catalogue = defaultdict(dict)
    for template, area in extract()[0].items():
        catalogue[area][template] = known.get(template, "")
    for area in AREAS:
        text = json.dumps(catalogue[area], ensure_ascii=False, indent=2)
        (CHINESE / f"{area}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    if "--sync" in sys.argv:
        sync()
    sys.exit("\n".join(problems(read())) or None)
