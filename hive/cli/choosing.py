"""The build that a command acts on."""

import click

from hive.builds.store import Build, find_build, is_here, project_of
from hive.i18n import tr
from hive.text import printable


def chosen_build(name: str | None, *, with_versions: bool = False) -> Build:
    """Where the user has named none, it says which, before anything is done to it."""
    build = find_build(name, with_versions=with_versions)
    if not name:
        if not (project := project_of(build)):
            text = tr("Using the latest build, {build}.", build=build.id)
        elif is_here(build):
            text = tr("Using build {build} of this project, {path}.", build=build.id, path=project)
        else:
            text = tr("Using the latest build, {build}, of {path}.", build=build.id, path=project)
        click.echo(printable(text), err=True)
    return build
