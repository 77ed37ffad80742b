"""How to reach an MCP server: an entry of `mcp_servers` in hive.json."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.schema import Seconds


class ServerRecord(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    timeout: Seconds = 60  # to start, and for each call
    tools: tuple[str, ...] | None = None  # None offers them all
    prefix: str = ""
    # What a build's sandbox grants the server, beyond what it grants the Coder.
    network: bool = False
    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    # Other clients' records have these, and should work when pasted.
    type: str = ""  # "sse" for the older way to a URL
    transport: str = ""  # another name for it
    name: str = ""
    description: str = ""
    disabled: bool = False
    enabled: bool = True
    auto_approve: tuple[str, ...] = field(default=(), name="autoApprove")
    always_allow: tuple[str, ...] = field(default=(), name="alwaysAllow")


def is_switched_off(config: Mapping[str, Any]) -> bool:
    return config.get("disabled") is True or config.get("enabled") is False


def read_record(name: str, config: Mapping[str, Any], workspace: Path) -> ServerRecord:
    """Check a record, and fill in `${workspace}`, `${NAME}`, `${env:NAME}` and `${NAME:-default}`."""
    values = {**os.environ, "workspace": str(workspace)}

    def looked_up(match: re.Match[str]) -> str:
        name, default = match.groups()
        return values[name] if default is None else values.get(name) or default

    def filled(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: filled(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [filled(each) for each in value]
        if isinstance(value, str | Path):
            return re.sub(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}", looked_up, str(value))
        return value

    try:
        record = msgspec.convert(filled(config), ServerRecord)
    except KeyError as missing:
        raise UsageError(
            tr(
                "The MCP server {name} needs the variable {variable}. Set it.",
                name=name,
                variable=missing.args[0],
            )
        ) from None
    except msgspec.ValidationError as error:
        raise UsageError(
            tr("Correct the record of the MCP server {name}: {error}", name=name, error=error)
        ) from None
    if bool(record.command) == bool(record.url):
        raise UsageError(tr("Give the MCP server {name} either a command or a url.", name=name))
    return record
