"""The part of the file system that a confined command sees."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hive.settings.paths import hermes_home
from hive.workspace.sandbox.base import Policy

_SYSTEM = """
/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /sys/devices/system/cpu
/etc/alternatives /etc/ld.so.cache /etc/ld-musl-* /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts
/etc/localtime /etc/timezone /etc/os-release /etc/debian_version /etc/mime.types /etc/protocols
/etc/services /etc/terminfo /etc/fonts /etc/gitconfig /etc/python3* /etc/java* /etc/.java /etc/perl
/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
/etc/pki/java /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf
/System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Frameworks
/Library/Developer /Library/Java /Applications/Xcode*.app /Library/Preferences/com.apple.dt.Xcode.plist
/private/var/db/xcode_select_link /private/var/select /private/var/db/timezone /private/var/db/dyld
"""
_NAME_LOOKUP = "/etc/resolv.conf /etc/host.conf /etc/gai.conf"
_MIRRORS = "/etc/pip.conf /etc/xdg/pip/pip.conf /etc/uv/uv.toml /etc/npmrc"
_CREDENTIAL = re.compile(rb"://[^/\s]*@|_auth|_password")


@dataclass(frozen=True)
class View:
    """Real paths, none inside another of its list, and the symbolic links by which they were named."""

    readable: list[str]
    writable: list[str]
    links: dict[str, str]


def view_of(policy: Policy) -> View:
    system, system_links = _system(_patterns(policy), private_folders())
    links = dict(system_links)
    changeable = _resolve(policy.writable, {})

    def trusted(path: Path) -> bool:
        """An earlier command may have put a link there, to have its target opened up."""
        return not any(_within(str(link), changeable) for link in links_to(path.absolute()))

    writable = _outermost(_resolve(filter(trusted, policy.writable), links))
    readable = _outermost([*system, *_resolve(filter(trusted, policy.readable), links)])
    return View(
        readable=[path for path in readable if not _within(path, writable)],
        writable=writable,
        links={path: target for path, target in links.items() if not _within(path, readable + writable)},
    )


def private_folders() -> tuple[Path, ...]:
    """No folder that holds one of these is opened up unless a caller names it."""
    return Path.home().resolve(), hermes_home().resolve()


def _patterns(policy: Policy) -> tuple[str, ...]:
    if policy.proxied:
        return (*_SYSTEM.split(), *filter(_holds_no_credential, _MIRRORS.split()))
    return tuple((f"{_SYSTEM} {_NAME_LOOKUP} {_MIRRORS}" if policy.network else _SYSTEM).split())


def _holds_no_credential(file: str) -> bool:
    try:
        return not _CREDENTIAL.search(Path(file).read_bytes())
    except OSError:
        return False


@cache
def _system(patterns: tuple[str, ...], private: tuple[Path, ...]) -> tuple[list[str], dict[str, str]]:
    links: dict[str, str] = {}
    found = _resolve((Path(name) for pattern in patterns for name in glob.glob(pattern)), links)  # noqa: PTH207
    return [str(part) for path in found for part in _around(Path(path), private)], links


def _around(path: Path, private: tuple[Path, ...]) -> Iterator[Path]:
    """All of `path` but the private folders: containers often keep a home under /usr."""
    if not any(folder.is_relative_to(path) for folder in private):
        yield path
    elif path not in private:
        for child in path.iterdir():
            if not child.is_symlink():
                yield from _around(child, private)


def _resolve(paths: Iterable[Path], links: dict[str, str]) -> list[str]:
    """The real paths of those that exist. The links on the way are added to `links`."""
    real = []
    for path in paths:
        if os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, never raises
            links.update((str(link), str(link.readlink())) for link in links_to(path.absolute()))
            real.append(os.path.realpath(path))
    return real


def links_to(path: Path, seen: set[Path] | None = None) -> Iterator[Path]:
    """Every symbolic link that is followed on the way to an absolute path."""
    seen = set() if seen is None else seen
    for step in (*reversed(path.parents), path):
        if os.path.islink(step):  # noqa: PTH114 - unlike Path.is_symlink, never raises
            link = Path(os.path.realpath(step.parent), step.name)
            if link not in seen:
                seen.add(link)
                yield link
                yield from links_to(link.parent / link.readlink(), seen)


def _outermost(paths: list[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths):
        if not _within(path, kept):
            kept.append(path)
    return kept


def _within(path: str, folders: list[str]) -> bool:
    return any(f"{path}/".startswith(folder.rstrip("/") + "/") for folder in folders)
