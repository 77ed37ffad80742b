"""`hive graph`."""

import click

from hive.i18n import tr


@click.command(help=tr("Print the state machine, or the tasks of BUILD, as Mermaid."))
@click.argument("build", required=False)
def command(build: str | None) -> None:
    from hive.cli.report.dossier import read_tasks
    from hive.cli.report.mermaid import machine_lines, task_lines
    from hive.cli.report.trail import read_chapters
    from hive.errors import UsageError
    from hive.orchestrator.builds import find_build
    from hive.storage.records import DamagedRecord

    if not build:
        return click.echo("\n".join(machine_lines()))
    found = find_build(build)
    now, gaps = found.checkpoint(), list[str]()
    chapter = read_chapters(found.audit(), now.version)[(now.versions[-1].restores or now.version) - 1]
    tasks = list(read_tasks(found, chapter, found.is_running(), gaps))
    if len(tasks) < len(chapter.tasks):
        raise DamagedRecord("\n".join(gaps))
    if not tasks:
        raise UsageError(
            tr("Build {build} has no plan yet. `hive status {build}` shows where it stands.", build=found.id)
        )
    return click.echo("\n".join(task_lines(tasks)))
