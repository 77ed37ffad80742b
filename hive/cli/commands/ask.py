"""`hive ask`."""

from contextlib import closing
from typing import Any

import click

from hive.cli.options import json_option, model_options, text_or_file
from hive.i18n import tr


@click.command(
    short_help=tr("Answer a question about a repository."),
    help=tr("Answer QUESTION from a repository's files, citing lines that exist. Nothing is run or changed."),
)
@click.argument("question", required=False)
@click.option(
    "--in", "in_", metavar="DIR", help=tr("The git repository, or a folder in one. By default, this one.")
)
@model_options
@json_option
def command(question: str | None, as_json: bool, **flags: Any) -> None:
    from hive import api
    from hive.cli.session import Session
    from hive.cli.terminal.display import print_json
    from hive.cli.terminal.screens import answer_lines, show
    from hive.cli.terminal.views import PlainView, has_terminal

    flags |= text_or_file("question", question, None)
    with Session(as_json).guarded(), closing(PlainView()) as view:
        answer = api.ask(on_event=view.show, on_question=view.ask if has_terminal() else None, **flags)
    show(answer_lines(answer), err=as_json)
    if as_json:
        print_json(answer)
