"""`hive graph`."""

import click

from hive.i18n import tr


@click.command(help=tr("Print the state machine, or the tasks of BUILD, as Mermaid."))
@click.argument("build", required=False)
def command(build: str | None) -> None:
    from hive.builds.store import find_build
    from hive.errors import UsageError
    from hive.report.dossier import read_tasks
    from hive.report.mermaid import machine_lines, task_lines
    from hive.report.trail import read_chapters
    from hive.storage.records import DamagedRecord

    if not build:
        return click.echo("\n".join(machine_lines()))
    found = find_build(build)
    checkpoint, gaps = found.checkpoint(), list[str]()
    number = checkpoint.versions[-1].restores or checkpoint.version
    chapter = read_chapters(found.audit(), checkpoint.version)[number - 1]
    tasks = list(read_tasks(found, chapter, found.is_running(), gaps))
    if len(tasks) < len(chapter.tasks):
        raise DamagedRecord("\n".join(gaps))
    if not tasks:
        raise UsageError(
            tr("Build {build} has no plan yet. `hive status {build}` shows where it stands.", build=found.id)
        )
    return click.echo("\n".join(task_lines(tasks)))
