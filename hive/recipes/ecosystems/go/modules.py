"""What go.mod, go.work and the test files say."""

import posixpath
import re
from collections.abc import Iterable

from hive.recipes.folders import Folder

TEST_PATTERN = r"^func ((?:Test(?!Main\()|Fuzz)(?![a-z])\w*)\("
_RUNNABLE = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)
_CONSTRAINT = re.compile(r"^//go:build ", re.MULTILINE)


def members(folder: Folder) -> list[str]:
    """The folders of the modules that a command in this folder works on."""
    if "go.work" not in folder:
        return ["."] if "go.mod" in folder else []
    text = re.sub(r"//.*", "", folder.text("go.work"))
    uses = re.findall(r"^\s*use\s*(?:\(([^)]*)\)|(.+))", text, re.MULTILINE)
    paths = (posixpath.normpath(word.strip('"`')) for use in uses for word in " ".join(use).split())
    return [path for path in dict.fromkeys(paths) if not path.startswith("..") and f"{path}/go.mod" in folder]


def package_folders(folder: Folder, packages: Iterable[str]) -> dict[str, str]:
    """Where each of these import paths is."""
    modules = {
        found[1]: member
        for member in members(folder)
        if (found := re.search(r'^module\s+"?([^\s"]+)', folder.text(f"{member}/go.mod"), re.MULTILINE))
    }
    places = {}
    for package in packages:
        name = max((name for name in modules if f"{package}/".startswith(f"{name}/")), key=len, default="")
        places[package] = posixpath.normpath(modules[name] + package[len(name) :]) if name else package
    return places


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def is_in_member(folder: Folder, path: str) -> bool:
    """Whether the nearest module around this file is one of the folder's."""
    place = folder_of(path)
    while place != "." and f"{place}/go.mod" not in folder:
        place = folder_of(place)
    return place in members(folder)


def test_files_in(folder: Folder, places: Iterable[str]) -> list[str]:
    wanted = set(places)
    return [path for path in folder.files if path.endswith("_test.go") and folder_of(path) in wanted]


def tests_of(folder: Folder, files: Iterable[str]) -> dict[str, list[str]]:
    """The tests in each file. Files with a build constraint come first, since they may well be left out."""
    texts = sorted(folder.texts(files), key=lambda each: not _CONSTRAINT.search(each[1]))
    return {path: _RUNNABLE.findall(text) for path, text in texts}
