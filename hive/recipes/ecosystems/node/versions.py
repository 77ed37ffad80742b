"""The version of Node that a project asks for."""

import re
import shutil
import subprocess
from contextlib import suppress
from functools import cache

from hive.recipes.ecosystems.node.project import MANIFEST, Package
from hive.recipes.folders import table

Version = tuple[int, ...]
_LONG_TERM = {
    "erbium": 12,
    "fermium": 14,
    "gallium": 16,
    "hydrogen": 18,
    "iron": 20,
    "jod": 22,
    "krypton": 24,
}
_NEWEST = max(_LONG_TERM.values())
_PINS = {
    ".nvmrc": r"(?m)^\s*(?:v|lts/)?([\w*]+)",
    ".node-version": r"(?m)^\s*(?:v|lts/)?([\w*]+)",
    ".tool-versions": r"(?m)^node(?:js)?\s+(\w+)",
    "mise.toml": r"""(?m)^node\s*=\s*["'](\w+)""",
}
# The machine's npm may be too new for an old Node.
_NPM_FOR = {12: 8, 14: 8, 16: 9, 18: 10}


def machine_node() -> Version:
    return _version_of(shutil.which("node") or "")


def nodes(package: Package, needed: str = "") -> list[tuple[tuple[str, ...], str]]:
    """The tools that give a Node, each with the file that asks for it. With none it is the machine's.

    `needed` is the range that the package manager works on.
    """
    own = machine_node()
    ranges = [str(table(package.manifest, "engines").get("node", "")), needed]
    ranges.append(str(table(package.manifest, "devEngines", "runtime").get("version", "")))

    def fits(major: int) -> bool:
        return all(satisfies(own if own[:1] == (major,) else (major, 99, 0), each) for each in ranges)

    def tools(major: int) -> tuple[str, ...]:
        npm = [f"npm:npm@{_NPM_FOR[major]}"] if major in _NPM_FOR else []
        return () if own[:1] == (major,) and fits(major) else (f"npm:node@{major}", *npm)

    if not own:
        return [((), "")]
    pinned, tested = _pinned(package), _tested(package)
    wishes = [pinned] if pinned and pinned[0] >= min(_NPM_FOR) else []
    if tested and min(tested) > own[0] and fits(min(tested)):
        wishes.append((min(tested), tested[min(tested)]))
    if fits(own[0]):
        wishes.append((own[0], ""))
    usable = [
        major for major in _LONG_TERM.values() if all(satisfies((major, 99, 0), each) for each in ranges)
    ]
    newer = [major for major in usable if major >= own[0]]
    wishes += [(major, MANIFEST) for major in (newer[:1] or usable[-1:]) if not wishes]
    # A project's tools often need a newer one than the project does.
    wishes += [(major, "") for major in newer[-1:] if major > own[0]]
    found = {tools(major): source for major, source in reversed(wishes)}
    ordered = list(dict.fromkeys(tools(major) for major, _ in wishes))
    return [(each, found[each] if each else "") for each in ordered] or [((), "")]


def satisfies(version: Version, wanted: str) -> bool:
    """npm's ranges. What is not understood asks for nothing."""
    spans = re.sub(r"(\S+) +- +(\S+)", r">=\1 <=\2", wanted).split("||")
    bounds = [re.findall(r"([<>]=?|[~^])?\s*v?(\d+(?:\.\d+){0,2})(?:-[\w.]+)?", span) for span in spans]
    return any(all(_is_within(version, *bound) for bound in each) for each in bounds)


def _is_within(version: Version, operator: str, text: str) -> bool:
    bound = tuple(map(int, text.split(".")))
    own = version[: len(bound)]
    return {
        "": own == bound,
        ">": own > bound,
        ">=": own >= bound,
        "<": own < bound,
        "<=": own <= bound,
        "^": own >= bound and own[:1] == bound[:1],
        "~": own >= bound and own[:2] == bound[:2],
    }[operator]


def _pinned(package: Package) -> tuple[int, str] | None:
    for folder in (package.folder, *package.folder.parents):
        for name, pattern in _PINS.items():
            if found := re.search(pattern, folder.text(name)):
                word = found[1].lower()
                major = int(word) if word.isdecimal() else _LONG_TERM.get(word, _NEWEST)
                return major, folder.rooted(name)
    volta = re.match(r"\d+", str(table(package.manifest, "volta").get("node", "")))
    return (int(volta[0]), MANIFEST) if volta else None


def _tested(package: Package) -> dict[int, str]:
    """The major versions that its CI names, with the file."""
    lists = r"(?im)^[ \t-]*node(?:[-_]versions?)?:[ \t]*(.*(?:\n[ \t]+- *['\"]?\d.*)*)"
    return {
        int(major): path
        for path, text in package.folder.ci.items()
        for value in re.findall(lists, text)
        for major in re.findall(r"(?<![\w.])(\d{1,2})\b", value.partition("#")[0])
    }


@cache
def _version_of(program: str) -> Version:
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=30, check=False)
        return tuple(map(int, re.findall(r"\d+", done.stdout)[:3]))
    return ()
