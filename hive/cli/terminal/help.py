"""Click's help and errors in the user's language."""

import re
from unicodedata import east_asian_width

import click
import click.parser

from hive.i18n import translation

_SENTENCE = re.compile(r".*?(?:\.(?=\s)|。|$)", re.DOTALL)
# A line may break beside any Chinese character, but not before closing punctuation or after opening.
_UNBREAKABLE = re.compile(
    r"\s*[（“]*(?:[\u4e00-\u9fff]|[^\s\u4e00-\u9fff（“，。；：、）”]+|\S)[，。；：、）”]*"
)


def localise_click() -> None:
    """Click asks gettext, which would follow the locale instead of `hive lang`, and counts characters to wrap."""
    modules = ("core", "decorators", "exceptions", "formatting", "parser", "termui", "types")
    for name in modules:
        vars(getattr(click, name)).update(_=translation, ngettext=_counted)
    vars(click.formatting).update(wrap_text=_wrap)


def summarise(command: click.Command) -> None:
    """List a command by its whole first sentence. Click would cut it short, and knows no Chinese full stop."""
    if not command.short_help and (sentence := _SENTENCE.match(command.help or "")):
        command.short_help = sentence[0]
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        summarise(inner)


def columns(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def _counted(singular: str, plural: str, count: int) -> str:
    return translation(singular if count == 1 else plural)


def _wrap(
    text: str,
    width: int = 78,
    initial_indent: str = "",
    subsequent_indent: str = "",
    preserve_paragraphs: bool = False,
) -> str:
    if columns(text) == len(text):
        return click.wrap_text(text, width, initial_indent, subsequent_indent, preserve_paragraphs)
    lines = [initial_indent]
    for piece in _UNBREAKABLE.findall(text):
        if columns(lines[-1] + piece) > width and lines[-1].strip():
            lines.append(subsequent_indent + piece.lstrip())
        else:
            lines[-1] += piece
    return "\n".join(lines)
