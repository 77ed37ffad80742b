"""This machine's standing with a server: the address, the token, what it offers, and its last connection."""

import re
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.hermes import Hermes
from hive.settings.paths import hermes_home, hive_home
from hive.settings.schema import Remote
from hive.settings.secrets import MIN_LENGTH, REMOTE_TOKEN
from hive.storage.files import write_json

BUILDS = ""  # in place of an engine's name
_BACKEND_NAMES = {"claude": "claude_code", "gemini": "gemini_cli"}  # the other engines keep theirs


class Link(msgspec.Struct, frozen=True):
    """The daemon's connection, as it last recorded it."""

    server: str
    connected: bool = False
    problem: str = ""


def checked_server(url: str) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    # It is not quoted back, since it may hold a token.
    if not (is_valid and url.isprintable()) or re.search(r"[\s@?#]", url):
        raise UsageError(
            tr(
                "That is not a server's address. Write one such as https://hive.example.com, with no token in it."
            )
        )
    if parts.scheme == "http" and not is_loopback(url):
        raise UsageError(
            tr("http:// would send the token in the clear. Use https://, or a tunnel that ends on localhost.")
        )
    return parts.geturl()


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def checked_token(token: str) -> str:
    """A shorter one could not be told from ordinary text, and so not be kept out of it."""
    if not re.fullmatch(rf"[\w.~+/=:-]{{{MIN_LENGTH},}}", token.strip(), re.ASCII):
        raise UsageError(
            tr("That is not a backend token. Copy one from the server's Settings > Backends > Tokens.")
        )
    return token.strip()


def saved_token() -> str:
    if not (token := Hermes(hermes_home()).variable(REMOTE_TOKEN)):
        raise UsageError(
            tr("{name} is not set. Save the token with `hive setup --server URL`.", name=REMOTE_TOKEN)
        )
    return checked_token(token)


def backend_name(engine: str) -> str:
    return _BACKEND_NAMES.get(engine, engine)


def backends(remote: Remote) -> dict[str, str]:
    """The server's name for each backend on offer, and the engine behind it, or `BUILDS`."""
    return {backend_name(name): name for name in remote.engines} | dict.fromkeys(
        remote.build_backends, BUILDS
    )


def remote_dir() -> Path:
    return hive_home() / "remote"


def record_link(link: Link) -> None:
    with suppress(OSError):  # it is only for show
        write_json(remote_dir() / "link.json", link, point="link")


def recorded_link(server: str) -> Link | None:
    with suppress(OSError, msgspec.DecodeError):
        link = msgspec.json.decode((remote_dir() / "link.json").read_bytes(), type=Link)
        return link if link.server == server else None
    return None
