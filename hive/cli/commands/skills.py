"""`hive skills`."""

import click

from hive.i18n import tr


@click.group(help=tr("Review the recipes that finished builds leave behind."))
def command() -> None:
    pass


@command.command("list", help=tr("List candidate and approved skills, with their overlaps."))
@click.option("--all", "everything", is_flag=True, help=tr("Also rejected, merged and archived ones."))
@click.option("--json", "as_json", is_flag=True, help=tr("Print whole records as JSON."))
def list_(everything: bool, as_json: bool) -> None:
    from hive.cli.terminal.display import print_json, say, say_table
    from hive.cli.terminal.skills import describe_overlap, describe_status, registry
    from hive.text import one_line

    with registry() as governor:
        skills = governor.skills()
    shown = [skill for skill in skills if everything or skill.status in ("candidate", "approved")]
    if as_json:
        print_json(shown)
        return
    if not shown:
        say(tr("No skill is waiting or approved. Each build that ends DONE proposes one."))
        return
    rows = [(tr("Name"), tr("Status"), tr("Uses"), tr("Description"))]
    for skill in shown:
        rows.append((skill.name, describe_status(skill), str(skill.uses), one_line(skill.description, 60)))
        if skill.status == "candidate":
            rows += [("", "", "", f"! {describe_overlap(o)}") for o in governor.overlaps(skill, skills)[:2]]
    say_table(rows)
    if any(skill.status == "candidate" for skill in shown):
        say("\n" + tr("Only approved skills reach a build: hive skills approve NAME"))


@command.command(help=tr("Show a skill as a build would be given it."))
@click.argument("name")
def show(name: str) -> None:
    from hive.cli.terminal.display import say
    from hive.cli.terminal.skills import describe_overlap, describe_status, registry
    from hive.learning.library import skill_note

    with registry() as governor:
        skill = governor.get(name)
        overlaps = governor.overlaps(skill, governor.skills())
    say(skill_note(skill) + "\n")
    say(tr("Status: {status}", status=describe_status(skill)))
    say(tr("Learned from: {builds}", builds=", ".join(skill.sources)))
    for overlap in overlaps:
        say(f"! {describe_overlap(overlap)}")


@command.command(help=tr("Let a skill reach the later builds that it fits."))
@click.argument("name")
@click.option("--replace", is_flag=True, help=tr("Archive any approved skill that it overlaps."))
def approve(name: str, replace: bool) -> None:
    from hive.cli.terminal.display import say
    from hive.cli.terminal.skills import registry

    with registry() as governor:
        archived = governor.approve(name, replace=replace)
    for other in archived:
        say(tr("Archived {name}.", name=other))
    say(tr("Approved {name}.", name=name))


@command.command(help=tr("Keep a skill, and later ones like it, out of every build."))
@click.argument("name")
def reject(name: str) -> None:
    from hive.cli.terminal.display import say
    from hive.cli.terminal.skills import registry

    with registry() as governor:
        governor.reject(name)
    say(tr("Rejected {name}.", name=name))


@command.command(help=tr("Fold the skill NAME into the skill INTO."))
@click.argument("name")
@click.argument("into")
def merge(name: str, into: str) -> None:
    from hive.cli.terminal.display import say
    from hive.cli.terminal.skills import registry
    from hive.errors import UsageError

    with registry() as governor:
        if governor.get(name).name == governor.get(into).name:
            raise UsageError(tr("Name two different skills."))
        target = governor.merge(name, into)
    say(tr("{name} was merged into {other}.", name=name, other=target.name))
