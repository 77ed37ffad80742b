"""`hive memory`."""

from typing import TYPE_CHECKING

import click

from hive.i18n import tr

if TYPE_CHECKING:
    from governance.hive_memory import Domain, MemoryEntry

_domain = click.option(
    "--domain",
    type=click.Choice(["projects", "fixes", "preferences"], case_sensitive=False),
    help=tr("Only this kind of memory."),
)
_json = click.option("--json", "as_json", is_flag=True, help=tr("Print whole records as JSON."))


@click.group(help=tr("Search, list or forget what finished builds taught HIVE."))
def command() -> None:
    pass


@command.command("list", help=tr("List memories, newest first."))
@_domain
@_json
def list_(domain: "Domain | None", as_json: bool) -> None:
    from hive.learning.library import open_memory
    from hive.settings.load import load_settings

    records = open_memory(load_settings(), by_meaning=False).records(domain)
    _show(records, as_json, tr("Nothing is remembered yet. HIVE learns from each build that ends DONE."))


@command.command(help=tr("Find the memories closest to some words."))
@click.argument("words", nargs=-1, required=True)
@_domain
@click.option("--limit", type=click.IntRange(1), default=10, help=tr("At most so many (10)."))
@_json
def search(words: tuple[str, ...], domain: "Domain | None", limit: int, as_json: bool) -> None:
    from hive.learning.library import search_memory
    from hive.settings.load import load_settings

    _show(search_memory(load_settings(), " ".join(words), domain, limit), as_json, tr("Nothing matches."))


@command.command(help=tr("Forget memories, by their ids or by the build that taught them."))
@click.argument("ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help=tr("Forget every memory."))
def forget(ids: tuple[str, ...], everything: bool) -> None:
    from hive.errors import HiveError, UsageError
    from hive.learning.library import open_index, open_memory
    from hive.settings.load import load_settings

    if everything == bool(ids):
        raise UsageError(tr("Name memories or builds from `hive memory list`, or pass --all alone."))
    settings = load_settings()
    memory = open_memory(settings, by_meaning=False)
    records = memory.records()
    for name in ids:
        if not any(name in (record.id, record.build) for record in records):
            raise UsageError(tr("No memory has the id or build {name}. See: hive memory list", name=name))
    named = [record.id for record in records if record.id in ids or record.build in ids]
    try:
        count = memory.forget(None if everything else named)
        open_index(settings).clear()  # its vectors came from the forgotten text
    except OSError as error:
        raise HiveError(
            tr("Could not remove {path}: {why}", path=error.filename, why=error.strerror)
        ) from None
    click.echo(tr("Memories forgotten: {count}", count=count))


def _show(records: "list[MemoryEntry]", as_json: bool, when_empty: str) -> None:
    from hive.cli.terminal.display import print_json, say, say_table
    from hive.text import one_line

    if as_json:
        print_json(records)
    elif records:
        heading = (tr("Id"), tr("Domain"), tr("Build"), tr("Memory"))
        say_table([heading, *((r.id, r.domain, r.build, one_line(r.text, 70)) for r in records)])
    else:
        say(when_empty)
