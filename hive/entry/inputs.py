"""Reading what the user hands over: an idea, a spec, a brief, checks."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import msgspec

from hive import limits
from hive.builds.checkpoint import Options
from hive.errors import UsageError
from hive.i18n import tr
from hive.models.images import as_image
from hive.orchestrator.requests import checked_words
from hive.recipes.variables import RESERVED, values_of
from hive.roles import schemas
from hive.roles.architect import to_brief
from hive.roles.replies.objects import InvalidReply, checked
from hive.settings import commented_json
from hive.settings.schema import Settings
from hive.storage.records import Brief

_QUESTION = re.compile(
    r"(?i)(?!(how|what) (about|if)|why (not|don't))(how|what|why|where|which|who|when)\b((?![.?!]\s)[^\n])*\?"
    r"|(how|where|why|what) (does|do|is|are)\b((?![.?!]\s)[^\n])*"
)
_MOST_BYTES = 4 * limits.IDEA_CHARACTERS + 4


def read_request(
    text: str | None,
    file: str | PathLike[str] | None,
    brief_file: str | PathLike[str] | None,
    settings: Settings,
    *,
    is_optional: bool = False,
) -> tuple[str, Brief | None]:
    if is_optional and not (text or file or brief_file):
        return "", None
    if text is not None and file is not None:
        raise UsageError(tr("Give the text or --file, not both."))
    text, brief = text or "" if file is None else read_text(str(file)), None
    if brief_file:
        brief = parse_brief(str(brief_file), checked_words(read_text(str(brief_file)), settings))
        text = text or brief.summary or brief.requirements[0]
    return checked_words(text, settings), brief


def resolved(place: str | PathLike[str] | None) -> Path | None:
    return Path(place).expanduser().resolve() if place else None


def checked_flags(flags: Mapping[str, object]) -> dict[str, object]:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        options = msgspec.convert(given, Options)
    except msgspec.ValidationError as error:
        raise UsageError(
            tr("A flag has the wrong type: {error}.", error=str(error).replace("`$.", "`"))
        ) from None
    if any(cap is not None and not cap > 0 for cap in (options.budget_tokens, options.budget_usd)):
        raise UsageError(tr("A budget must be more than zero."))
    return given


def read_text(name: str) -> str:
    if len(data := _read(name, _MOST_BYTES + 1)) > _MOST_BYTES:
        raise UsageError(
            tr(
                "{name} is longer than {limit:,} characters. Shorten it.",
                name=name,
                limit=limits.IDEA_CHARACTERS,
            )
        )
    try:
        if b"\0" in data:
            raise UnicodeError
        return "\n".join(data.decode("utf-8-sig").splitlines())
    except UnicodeError as error:
        raise UsageError(tr("{name} is not UTF-8 text. Save it as UTF-8.", name=name)) from error


def read_images(names: str | PathLike[str] | Sequence[str | PathLike[str]]) -> list[bytes]:
    paths = [names] if isinstance(names, str | PathLike) else names
    if len(paths) > limits.IMAGES:
        raise UsageError(
            tr("A request can have at most {limit} images. Leave some out.", limit=limits.IMAGES)
        )
    return [_read_image(str(path)) for path in paths]


def _read_image(name: str) -> bytes:
    if len(data := _read(name, limits.IMAGE_BYTES + 1)) > limits.IMAGE_BYTES:
        raise UsageError(
            tr(
                "{name} is larger than {limit:g} MB. Scale it down.",
                name=name,
                limit=limits.IMAGE_BYTES / 1e6,
            )
        )
    if not as_image(data):
        raise UsageError(tr("{name} is not a PNG, JPEG, GIF or WebP image. Save it as one.", name=name))
    return data


def _read(name: str, most_bytes: int) -> bytes:
    try:
        if name == "-":
            return sys.stdin.buffer.read(most_bytes)
        with Path(name).expanduser().open("rb") as file:
            return file.read(most_bytes)
    except OSError as error:
        raise UsageError(
            tr("Cannot read {name}: {reason}. Check the path.", name=name, reason=error.strerror)
        ) from error


def checked_commands(checks: str | Sequence[str], settings: Settings) -> list[str]:
    checks = [checks] if isinstance(checks, str) else checks
    if not all(map(str.strip, checks)):
        raise UsageError(tr("A --check is empty. Give a command, or leave it out."))
    return [checked_words(check, settings) for check in checks]


def parse_variables(given: Sequence[str] | Mapping[str, str]) -> dict[str, str | None]:
    """A name alone stands for its value in the environment, which must have one."""
    if isinstance(given, Mapping):
        given = [f"{name}={value}" for name, value in given.items()]
    passed: dict[str, str | None] = {}
    for name, equals, value in (
        each.partition("=") for each in ([given] if isinstance(given, str) else given)
    ):
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise UsageError(
                tr(
                    "--env {name}: that is not a variable's name. Write --env NAME or --env NAME=VALUE.",
                    name=name[:60],
                )
            )
        if name in RESERVED:
            raise UsageError(
                tr(
                    "--env {name}: HIVE sets that one itself. Set it in a recipe's command instead.",
                    name=name,
                )
            )
        passed[name] = value if equals else None
    values_of(passed)
    return passed


def parse_brief(name: str, text: str) -> Brief:
    try:
        return to_brief(checked(commented_json.parse(text.encode()), schemas.BRIEF))
    except (InvalidReply, ValueError, RecursionError) as error:
        raise UsageError(
            tr(
                '{name} is not a valid brief: {error}. It needs JSON with "name", "summary" and "requirements".',
                name=name,
                error=error,
            )
        ) from error


def change_between(base: str | None, head: str | None) -> tuple[str, str]:
    """Either may be a range."""
    if ranged := next((each for each in (base, head) if each and ".." in each), ""):
        if base and head:
            raise UsageError(tr("Give a range, or --base and --head, not both."))
        start, end = re.split(r"\.{2,3}", ranged, maxsplit=1)
        return start or "HEAD", end or "HEAD"
    return base or "HEAD", head or ""


def refuse_a_question(words: str, repository: Path) -> None:
    """A build would pay for a plan and tests, and have nothing to change."""
    if _QUESTION.fullmatch(words.strip()):
        command = shlex.join(["hive", "ask", words.strip(), "--in", str(repository)])
        raise UsageError(
            tr("That is a question, and a build makes a change. Ask it with:\n  {command}", command=command)
        )
