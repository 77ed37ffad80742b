"""`hive cleanup`."""

from typing import TYPE_CHECKING

import click

from hive.i18n import tr

if TYPE_CHECKING:
    from governance.entropy import Item


@click.command(
    short_help=tr("Remove stale workspaces and caches, and archive dormant skills."),
    help=tr(
        "Remove stale workspaces and cached environments, and archive dormant skills. Delivered projects "
        "and running builds are never touched. A resumable build goes only if you name it; with BUILDS, "
        "nothing else goes."
    ),
)
@click.argument("builds", nargs=-1)
@click.option("--dry-run", is_flag=True, help=tr("Show what would go, and change nothing."))
@click.option(
    "--older-than",
    type=click.IntRange(0),
    metavar="DAYS",
    help=tr("The age at which workspaces and environments go, in place of hive.json's."),
)
def command(builds: tuple[str, ...], dry_run: bool, older_than: int | None) -> None:
    from governance.entropy import Sweep
    from hive.builds.store import state_and_project
    from hive.cli.terminal.skills import registry
    from hive.errors import UsageError
    from hive.settings.load import load_settings
    from hive.settings.paths import cache_dir, workspaces_dir
    from hive.storage.files import remove_tree

    ages = load_settings().entropy
    sweep = Sweep(workspaces_dir(), cache_dir(), remove_tree, state_and_project, dry_run)
    if builds:
        known = {path.name: path for path in sweep.builds()}
        if unknown := [name for name in builds if name not in known]:
            raise UsageError(
                tr("No build has the id {name}. Give it in full, from: hive list", name=unknown[0])
            )
        items = sweep.named([known[name] for name in dict.fromkeys(builds)])
    elif older_than is None:
        items = sweep.stale(ages.workspace_ttl_days, ages.environment_ttl_days)
    else:
        items = sweep.stale(older_than, older_than)
    _report(items, dry_run)

    if not builds:
        with registry() as governor:
            dormant = ", ".join(governor.archive_dormant(ages.skill_dormant_days, dry_run=dry_run))
        if dormant and dry_run:
            click.echo(tr("Dormant skills that would be archived: {names}", names=dormant))
        elif dormant:
            click.echo(
                tr("Dormant skills archived: {names}. `hive skills approve` restores one.", names=dormant)
            )
    if any(item.kept == "failed" or (builds and item.kept) for item in items):
        raise SystemExit(1)


def _report(items: "list[Item]", dry_run: bool) -> None:
    from hive.cli.terminal.display import say, say_table, size

    kinds = {
        "workspace": tr("workspace"),
        "environment": tr("environment"),
        "downloads": tr("cache"),
        "leftover": tr("leftover"),
    }
    verb = tr("Would remove") if dry_run else tr("Removed")
    removed = [item for item in items if not item.kept]
    say_table(
        [(verb, kinds[item.kind], item.path.name, size(item.size)) for item in removed]
        + [(tr("Kept"), kinds[item.kind], item.path.name, _why(item)) for item in items if item.kept]
    )
    if any(item.state == "DONE" for item in removed):
        say(tr("Projects stay, but `hive change`, `history` and `report` need a build's workspace."))
        say(tr('To change the project without it: hive build "…" --in PROJECT'))
    total = size(sum(item.size for item in removed))
    if not removed:
        say(tr("Nothing to remove."))
    else:
        say(tr("Would free {size}.", size=total) if dry_run else tr("Freed {size}.", size=total))


def _why(item: "Item") -> str:
    name = item.path.name
    return {
        "running": tr("it is running"),
        "busy": tr("a build is running"),
        "delivered": tr("a delivered project is inside it"),
        "resumable": tr(
            "resumable ({state}); to remove it: hive cleanup {name}", state=item.state, name=name
        ),
        "unreadable": tr("its state is unreadable; to remove it: hive cleanup {name}", name=name),
        "failed": tr("could not be removed: {why}", why=item.error),
    }[item.kept or "failed"]
