"""Finding the Rust release that a project pins."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from hive.i18n import english
from hive.recipes.folders import Folder, table
from hive.recipes.recipe import Part
from hive.recipes.tools import conda_program


def rustup_home() -> Path:
    return Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")


def with_toolchain(folder: Folder, part: Part) -> Iterator[Part]:
    """The part with the pinned release, if that is installed or to be had, and else with the user's usual one."""
    channel, file = _pinned(folder)
    if not file:
        yield part
        return
    part = replace(part, sources=part.sources | {"tools": file})
    if name := _installed(channel) if channel else _usual():
        yield _choosing(part, name)
        return
    if re.fullmatch(r"1\.\d+(\.\d+)?", channel) and conda_program():
        yield replace(part, tools=(f"conda:rust={channel}",))
    note = english(
        "{file} asks for {toolchain}, which could not be used. The installed toolchain ran instead.",
        file=file,
        toolchain=f"Rust {channel}",
    )
    is_unmet = channel not in ("", "stable") and shutil.which("cargo")
    yield _choosing(replace(part, unguarded=(*part.unguarded, *([note] if is_unmet else []))), _usual())


def _choosing(part: Part, name: str) -> Part:
    """Named outright, rustup does not try to add the components that the file lists."""
    return replace(part, environment=part.environment | ({"RUSTUP_TOOLCHAIN": name} if name else {}))


def _pinned(folder: Folder) -> tuple[str, str]:
    for each in (folder, *folder.parents):
        if file := each.first("rust-toolchain", "rust-toolchain.toml"):
            channel = str(table(each.toml(file), "toolchain").get("channel", each.text(file).strip()))
            return channel if re.fullmatch(r"\w[\w.-]*", channel) else "", each.rooted(file)
    return "", ""


def _installed(channel: str) -> str:
    names = sorted((_without_host(path.name) for path in rustup_home().glob("toolchains/*")), reverse=True)
    return next((name for name in names if name == channel or name.startswith(f"{channel}.")), "")


def _usual() -> str:
    file = rustup_home() / "settings.toml"
    text = file.read_text() if file.is_file() else ""
    found = re.search(r'^default_toolchain = "(.+)"', text, re.MULTILINE)
    return _without_host(found[1]) if found else ""


def _without_host(name: str) -> str:
    return re.sub(r"(?<=\w)-[a-z]\w*-(unknown|apple|pc)-.*", "", name)
