"""The folders that an installed program needs in order to run."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hive.workspace.sandbox.view import links_to, private_folders

# What an installation keeps beside its `bin`. The prefix itself may hold credentials, as ~/.cargo does.
_PREFIX_PARTS = ("lib", "lib64", "libexec", "include", "ssl")
# A version manager's shims start the real program from these.
_MANAGER_PARTS = ("bin", "libexec", "versions", "version", "plugins", "pyenv.d", "installs")
_HOMEBREW_PARTS = ("Cellar", "opt", "lib", "etc/openssl@3", "etc/ca-certificates")
_MAX_INTERPRETERS = 4


def toolchain_paths(*programs: str) -> tuple[Path, ...]:
    """What `Policy.readable` needs for these programs: names on PATH, or absolute paths.

    A program that is missing adds nothing. No path returned holds the user's home or Hermes's.
    """
    private = (*private_folders(), Path(tempfile.gettempdir()).resolve())
    needed = dict.fromkeys(path for program in programs for path in _needs(program, 0))
    kept = [
        path
        for path in needed
        if os.path.exists(path)  # noqa: PTH110 - unlike Path.exists, never raises
        and not any(folder.is_relative_to(path.resolve()) for folder in private)
    ]
    return tuple(path for path in kept if path.is_symlink() or not any(up in kept for up in path.parents))


def _needs(program: str, depth: int) -> Iterator[Path]:
    found = shutil.which(program)
    if not found or depth > _MAX_INTERPRETERS:
        return
    named = Path(found).absolute()
    real = named.resolve()
    for file in (named, *(link for link in links_to(named) if link.is_file()), real):
        yield file
        yield from _installation(file.parent)
    if real.name == "rustup" or real.with_name("rustup").exists():
        yield Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    for interpreter in _interpreters(real):
        yield from _needs(interpreter, depth + 1)


def _installation(folder: Path) -> Iterator[Path]:
    yield folder
    prefix = folder.parent
    if folder.name == "shims":
        yield from (prefix / part for part in _MANAGER_PARTS)
    elif (prefix / "pyvenv.cfg").is_file():
        # Not part by part: the packages installed here could have made any part a link to elsewhere.
        yield prefix
        yield from _base_python(prefix / "pyvenv.cfg")
    elif folder.name == "bin":
        yield from (prefix / part for part in _PREFIX_PARTS)
        if (prefix / "pkg" / "tool").is_dir() or (prefix / "lib" / "modules").is_file():  # Go, a JDK
            yield prefix
        if (folder / "m2.conf").is_file():  # Maven, whose `conf` is a link into /etc on Debian and Fedora
            conf = prefix / "conf"
            yield from (prefix / "boot", conf, conf.resolve(), (folder / "m2.conf").resolve())
    for ancestor in (folder, *folder.parents):
        if ancestor.name == "node_modules":
            yield ancestor
        elif ancestor.name == "Cellar":
            yield from (ancestor.parent / part for part in _HOMEBREW_PARTS)


def _base_python(config: Path) -> Iterator[Path]:
    for line in config.read_text(encoding="utf-8", errors="replace").splitlines():
        name, _, value = line.partition("=")
        home = Path(value.strip())
        if name.strip() == "home" and home.is_absolute() and shutil.which("python3", path=home):
            yield from (home, *(home.parent / part for part in _PREFIX_PARTS))


def _interpreters(script: Path) -> list[str]:
    """The programs that a `#!` line names."""
    try:
        with script.open("rb") as file:
            line = file.readline(512)
    except OSError:
        return []
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") and b"\0" not in line else []
    if words and Path(words[0]).name == "env":
        return [word for word in words[1:] if not word.startswith("-") and "=" not in word][:1]
    return words[:1]
