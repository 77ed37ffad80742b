"""The server's part of `hive status`."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from hive.daemon.control import daemon_status
from hive.daemon.queue.caps import Caps
from hive.errors import HiveError
from hive.i18n import tr
from hive.integrations.remote.account import Link, backend_name, saved_token
from hive.settings.load import load_settings
from hive.settings.schema import Settings
from hive.text import duration, one_line

_SECONDS_TO_ANSWER = 3
_MOST_TASKS = 20


def remote_lines(*, asks_server: bool) -> Iterator[str]:
    """None without a server. Listing its tasks can make it cancel revoked ones, so not every call asks."""
    settings = load_settings(lambda warning: None)
    if not (settings.remote.server and (link := daemon_status().remote)):
        return
    yield tr("Server: {server}", server=f"{link.server} ({link_text(link)})")
    if not asks_server:
        return
    yield from backend_lines(settings)
    try:
        caps = Caps.from_settings(settings.daemon)
        yield tr(
            "From the next start: {machine} at once, {agent} an agent", machine=caps.machine, agent=caps.agent
        )
    except HiveError as error:
        yield str(error)
    yield from _queued(link.server)


def link_text(link: Link) -> str:
    return tr("connected") if link.connected else link.problem or tr("not connected")


def backend_lines(settings: Settings) -> Iterator[str]:
    from hive.engines.records import load_engines

    remote, engines = settings.remote, load_engines(settings)
    rows = dict.fromkeys(remote.build_backends, ("✓", tr("builds")))
    for name in dict.fromkeys([*engines, *remote.engines]):
        is_installed = name in engines and engines[name].installed()
        if name in remote.engines:
            row = ("✓", tr("enabled")) if is_installed else ("✗", tr("enabled, but not installed"))
        else:
            row = "-", tr("installed, not enabled") if is_installed else tr("not installed")
        rows.setdefault(backend_name(name), row)
    width = max(map(len, rows))
    yield from (f"  {mark} {name:{width}}  {state}" for name, (mark, state) in rows.items())


def _queued(server: str) -> Iterator[str]:
    from hive.integrations.remote.probe import ask_server
    from hive.integrations.remote.rest import AgentAPI

    try:
        tasks = ask_server(server, saved_token(), AgentAPI.get_tasks, _SECONDS_TO_ANSWER)
    except HiveError as error:
        yield tr("Queued on the server: unavailable. {why}", why=error)
        return
    yield tr("Queued on the server: {count}", count=len(tasks))
    for task in tasks[:_MOST_TASKS]:
        name, agent, thread = (
            one_line(str(task.get(key, "?")), 40) for key in ("id", "agent_handle", "thread_id")
        )
        yield f"  {name}  @{agent}  " + tr("thread {thread}, waiting {time}", thread=thread, time=_age(task))
    if rest := tasks[_MOST_TASKS:]:
        yield "  " + tr("and {count} more", count=len(rest))


def _age(task: dict[str, Any]) -> str:
    with suppress(ValueError):
        since = datetime.fromisoformat(str(task.get("queued_at")))
        return duration(
            max((datetime.now(UTC) - since.replace(tzinfo=since.tzinfo or UTC)).total_seconds(), 0)
        )
    return "?"
