"""Names for URLs, in a JSON file that an agent and a host application share."""

import codecs
import logging
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from filelock import FileLock
from msgspec import Struct

from hive.errors import UsageError
from hive.i18n import tr
from hive.runtime.errors import ToolError
from hive.storage.files import write_json

VERSION = 1
MAX_NAME_CHARS = 200
MAX_URL_CHARS = 8000


class InvalidLink(ToolError, ValueError):
    pass


class _Link(Struct):
    name: str
    url: str


class _Versioned(Struct):
    version: int


class _File(_Versioned):
    links: list[_Link]


def web_url(url: str) -> str:
    url = url.strip()
    if len(url) <= MAX_URL_CHARS and url.isprintable() and " " not in url:
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname:
                return url
    raise InvalidLink(
        f"Give an http:// or https:// URL, without spaces, of up to {MAX_URL_CHARS} characters."
    )


class NamedLinkStore:
    """Names match whatever their case and spacing. Several processes may use one file."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()

    def save(self, name: str, url: str) -> None:
        """Add a link, or replace the one of that name."""
        link = _Link(" ".join(name.split()), web_url(url))
        if not (0 < len(link.name) <= MAX_NAME_CHARS and link.name.isprintable()):
            raise InvalidLink(f"A link's name needs 1 to {MAX_NAME_CHARS} printable characters.")
        with self._locked() as links:
            self._write(links | {_key(name): link})

    def get(self, name: str) -> str | None:
        with self._locked() as links:
            link = links.get(_key(name))
        return link.url if link else None

    def remove(self, name: str) -> bool:
        with self._locked() as links:
            if not links.pop(_key(name), None):
                return False
            self._write(links)
            return True

    def list(self) -> list[dict[str, str]]:
        """Every link, ordered by name."""
        with self._locked() as links:
            return [{"name": links[key].name, "url": links[key].url} for key in sorted(links)]

    @contextmanager
    def _locked(self) -> Iterator[dict[str, _Link]]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_name(f".{self.path.name}.lock")):
            yield self._read()

    def _read(self) -> dict[str, _Link]:
        try:
            data = self.path.read_bytes().removeprefix(codecs.BOM_UTF8)
            if msgspec.json.decode(data, type=_Versioned).version > VERSION:
                raise UsageError(tr("A newer HIVE wrote {path}. Upgrade to read it.", path=self.path))
            return {_key(link.name): link for link in msgspec.json.decode(data, type=_File).links}
        except FileNotFoundError:
            return {}
        except (msgspec.DecodeError, UnicodeDecodeError):
            aside = self.path.rename(f"{self.path}.corrupt-{os.urandom(4).hex()}")
            logging.getLogger(__name__).warning(
                tr("{path} could not be read. It is kept as {aside}.", path=self.path, aside=aside.name)
            )
            return {}

    def _write(self, links: dict[str, _Link]) -> None:
        write_json(self.path, _File(VERSION, [links[key] for key in sorted(links)]), point="named_links")


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
