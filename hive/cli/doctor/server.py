"""Checks of the server that the daemon works for, if it has one."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from hive.cli.doctor.findings import Result
from hive.cli.terminal.display import edit_command
from hive.cli.terminal.remote import link_text
from hive.daemon.control import daemon_status
from hive.errors import HiveError
from hive.i18n import tr
from hive.integrations.remote.account import BUILDS, backends, checked_server, saved_token
from hive.settings.paths import settings_file
from hive.settings.schema import Settings
from hive.settings.secrets import mask
from hive.workspace import projects
from hive.workspace.sandbox import UNCONFINED, find_sandbox


def check_server(settings: Settings, *, offline: bool) -> list[Result]:
    if not settings.remote.server:
        return []
    return [*_connection(settings.remote.server, offline), *_work(settings)]


def _connection(server: str, offline: bool) -> Iterator[Result]:
    from hive.integrations.remote.connection import opened
    from hive.integrations.remote.probe import ask_server
    from hive.integrations.remote.rest import AgentAPI

    async def greet(api: AgentAPI) -> None:
        await api.get_me()
        if not daemon.running:  # a second connection could displace the daemon's
            async with opened(api, token) as socket:
                await (await socket.ping())

    daemon, fix = daemon_status(), "hive setup --server URL"
    try:
        fix = shlex.join(["hive", "setup", "--server", checked_server(server)])
        token = saved_token()
        if not offline:
            ask_server(server, token, greet)
    except HiveError as error:
        yield Result("fail", str(error), fix)
        return
    yield Result(
        "skip" if offline else "ok", tr("{server}, with the token {token}", server=server, token=mask(token))
    )
    if daemon.running and daemon.remote and not daemon.remote.connected:
        yield Result(
            "fail", tr("the daemon: {state}", state=link_text(daemon.remote)), "hive stop && hive start"
        )


def _work(settings: Settings) -> Iterator[Result]:
    from hive.integrations.remote.coding import engine_problem

    edit = edit_command(settings_file())
    if find_sandbox(settings.sandbox.backend) in (None, UNCONFINED):
        yield Result("fail", tr("there is no sandbox, so every task will be refused"), edit)
    for name, engine in backends(settings.remote).items():
        try:
            if engine == BUILDS and settings.remote.repository:
                projects.locate(Path(settings.remote.repository).expanduser())
            problem = engine and engine_problem(engine, settings)
        except HiveError as error:
            problem = str(error)
        state = problem or (tr("enabled") if engine else tr("builds"))
        yield Result("fail" if problem else "ok", f"{name}: {state}", edit if problem else "")
