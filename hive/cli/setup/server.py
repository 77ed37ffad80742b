"""The part of `hive setup` that connects the daemon to a server."""

import os
import sys
from collections.abc import Sequence

import click

from hive.cli.setup.home import save_keys
from hive.cli.terminal.display import say
from hive.cli.terminal.remote import backend_lines
from hive.daemon.control import daemon_status
from hive.engines.records import load_engines
from hive.errors import UsageError
from hive.i18n import tr
from hive.integrations.remote.account import checked_server, checked_token, saved_token
from hive.integrations.remote.errors import RemoteError
from hive.integrations.remote.probe import ask_server
from hive.integrations.remote.rest import AgentAPI
from hive.settings.load import load_settings, save_settings, warn_once
from hive.settings.secrets import REMOTE_TOKEN


class ServerSetup:
    """Everything is checked when it is made, and nothing is written before `save`."""

    def __init__(
        self,
        server: str | None,
        token: str | None,
        engines: Sequence[str],
        cap: int | None,
        *,
        interactive: bool,
    ) -> None:
        self._settings, self._asks = load_settings(), interactive and sys.stdin.isatty()
        self._changes: dict[str, object] = {"daemon.max_concurrency": cap} if cap else {}
        self._keys: dict[str, str | None] = {}
        if engines:
            self._changes["remote.engines"] = [
                self._engine(name) for name in engines if name.lower() != "none"
            ]
        if server and server.lower() == "none":
            self._changes["remote.server"], self._keys[REMOTE_TOKEN] = None, None
        elif server is not None or token is not None:
            self._connect(server, token)
            if self._asks and not engines:
                self._offer_engines()

    def save(self) -> None:
        if self._keys:
            # Wherever this is cut short, no server is left with another's token.
            save_settings({"remote.server": None})
            save_keys(self._keys)
        save_settings(self._changes)
        settings, is_running = load_settings(), daemon_status().running
        say(tr("Server: {server}", server=settings.remote.server or tr("none")))
        for line in backend_lines(settings) if settings.remote.server else ():
            say(line)
        say(tr("At once: {count}", count=settings.daemon.max_concurrency))
        if is_running or settings.remote.server:
            command = "hive stop && hive start" if is_running else "hive start"
            say(tr("It takes effect with: {command}", command=command))

    def _connect(self, server: str | None, token: str | None) -> None:
        known = self._settings.remote.server
        if server is None and not known:
            raise UsageError(tr("A token is for a server. Add --server URL."))
        server = checked_server(known or "" if server is None else server)
        if token is None and self._asks:
            token = click.prompt(tr("Backend token"), hide_input=True)
        # The token that was saved for one server is not sent to another.
        if token is None and not (
            token := os.environ.get(REMOTE_TOKEN) or (server == known and saved_token()) or None
        ):
            raise UsageError(tr("The server needs its token. Add --token, or set {name}.", name=REMOTE_TOKEN))
        token = checked_token(token)
        try:
            ask_server(server, token, AgentAPI.get_me)
        except RemoteError as error:
            if not error.may_pass:
                raise UsageError(f"{error} {tr('Nothing was saved.')}") from None
            warn_once(f"{error} {tr('It is saved untried; `hive doctor` tries it.')}")
        self._changes["remote.server"], self._keys[REMOTE_TOKEN] = server, token

    def _engine(self, name: str) -> str:
        engines = load_engines(self._settings)
        if name not in engines:
            raise UsageError(
                tr("There is no engine {name}. Choose from {names}.", name=name, names=", ".join(engines))
            )
        if not engines[name].installed():
            raise UsageError(
                tr("{name} is not installed. {command}", name=name, command=engines[name].install)
            )
        return name

    def _offer_engines(self) -> None:
        enabled = self._settings.remote.engines
        self._changes["remote.engines"] = [
            name
            for name, engine in load_engines(self._settings).items()
            if engine.installed()
            and click.confirm(
                tr("Let the server use {name}, in the sandbox but with the network?", name=name),
                name in enabled,
            )
        ]
