"""The test that must fail, for each runner."""

import posixpath
import re

from hive.recipes.folders import Folder
from hive.recipes.stacks import built_in_stacks

# A runner that checks types may not know these names in the file that the canary joins.
_ANY = """// @ts-ignore
;(typeof it === "function" ? it : test)("{name}", function () { throw new Error("{name}"); });
"""
_CANARIES = {
    "node": built_in_stacks()["node"].canary,
    "vitest": """import * as {name} from "vitest";
{name}.test("{name}", () => { try { {name}.expect(1).toBe(2); } catch { throw new Error("{name}"); } });
""",
    "jest": """// @ts-ignore
;test("{name}", () => { try { expect(1).toBe(2); } catch (error) { throw new Error("{name}"); } });
""",
    "ava": """import {name} from "ava";
{name}("{name}", (t) => { t.is(1, 2, "{name}"); });
""",
    "tape": """import {name} from "tape";
{name}("{name}", function (t) { t.equal(1, 2, "{name}"); t.end(); });
""",
}
_IMPORTED = {"vitest": "vitest", "node:test": "node"}


def canary_for(runners: set[str]) -> str:
    return _CANARIES.get(next(iter(runners)), _ANY) if len(runners) == 1 else _ANY


def with_canary(text: str, canary: str) -> str:
    """Where a part has several runners, the file's imports say which one it is for."""
    name = re.search(r'\("(\w+)"', canary)
    if name and canary == _ANY.replace("{name}", name[1]) and (module := _runner_module(text)):
        canary = _CANARIES[_IMPORTED[module]].replace("{name}", name[1])
    if re.search(r"""\brequire\(["'](ava|tape)["']\)""", text):
        canary = re.sub(r'^import (\w+) from ("\w+");', r"var \1 = require(\2);", canary)
    return f"{text}\n\n{canary}"


def blank_test(folder: Folder, beside: str, name: str) -> tuple[str, str]:
    place, file = posixpath.split(beside)
    stem = re.sub(r"([._-](test|spec)s?)?(\..*)?$", "", file, count=1)
    # Where each folder has its test.ts, only a new folder will do.
    new = f"{name}/{file}" if stem in ("test", "spec") and place else f"{stem}_{name}{file[len(stem) :]}"
    module = _runner_module(folder.text(beside))
    return posixpath.join(place, new), f'// from "{module}"\n' if module else ""


def _runner_module(text: str) -> str:
    found = re.search(r"""(?:from |require\()["'](vitest|node:test)["']""", text)
    return found[1] if found else ""
