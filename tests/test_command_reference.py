import click

from hive.cli.root import cli
from scripts.command_reference import PAGE, commands, render
from tests.support.team import hive

CONTEXTS = list(commands(click.Context(cli, info_name="hive")))


def test_the_reference_is_what_the_commands_say():
    assert PAGE.read_text(encoding="utf-8") == render(), "run: python scripts/command_reference.py"


def test_the_reference_names_every_command_and_flag():
    sections = {section.split("`")[0]: section for section in render().split("# `")[1:]}
    assert len(sections) == len(CONTEXTS)
    for context, section in zip(CONTEXTS, sections.values(), strict=True):
        assert section.startswith(context.command_path)
        for parameter in context.command.params:
            if isinstance(parameter, click.Option) and not parameter.hidden:
                assert all(flag in section for flag in parameter.opts)


def test_each_command_is_listed_whole_on_one_line_of_80_columns():
    rows = hive("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert [row.split()[0] for row in rows] == cli.list_commands(click.Context(cli))
    assert [row for row in rows if row.endswith("...") or not row.endswith(".") or len(row) > 78] == []
