"""A recipe as a file that people edit: reading it, with the line of any mistake, and writing it."""

import io
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from hive.errors import UsageError
from hive.i18n import english, tr
from hive.recipes.cache import digest
from hive.recipes.ecosystems import LANGUAGES, OTHER, ecosystem
from hive.recipes.recipe import Check, Part, Recipe
from hive.recipes.tools import is_tool
from hive.settings.paths import hive_home
from hive.storage.records import FORMAT
from hive.workspace.paths import UnsafePath, clean_relative
from hive.workspace.trees import Tree

IN_REPOSITORY = ".hive/recipe.toml"
_MOST_BYTES = 200_000
_STACKS_ONLY = ("install", "links", "source_environment")
_VARIABLES = ("environment", "install_environment")
_LISTS = {field.name for field in msgspec.structs.fields(Part) if field.type == tuple[str, ...]}


class BadRecipe(ValueError):
    """The message names the line and the remedy."""


class _Mistake(ValueError):
    def __init__(self, place: str, message: str) -> None:
        super().__init__(message)
        self.place = place  # such as "parts[1].setup"


def saved_files(repository: Path, focus: str = "") -> list[Path]:
    """The user's own, then the repository's."""
    slug = re.sub(r"[^A-Za-z0-9_-]+", "-", (repository / focus).name)
    name = f"{slug}-{digest(str(repository), focus)[:8]}"
    return [hive_home() / "recipes" / f"{name}.toml", repository / focus / IN_REPOSITORY]


def load_saved(repository: Path, focus: str = "", tree: Tree | None = None) -> Recipe | None:
    """With a `tree`, the repository's recipe is the one in it, whatever the working files hold."""
    own, committed = saved_files(repository, focus)
    stored = tree.content(committed.relative_to(repository).as_posix()) if tree else None
    if not tree and committed.exists() and not committed.resolve().is_relative_to(repository.resolve()):
        raise UsageError(
            tr("{path} is a link that leads out of the repository. Replace it with a file.", path=committed)
        )
    path = own if own.is_file() else committed
    if path == committed and not (stored if tree else committed.is_file()):
        return None
    try:
        with io.BytesIO(stored) if stored and path == committed else path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise BadRecipe(english("it is longer than {count:,} bytes", count=_MOST_BYTES))
        return parse_recipe(data.decode("utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        raise UsageError(tr("{name} is not UTF-8 text. Save it as UTF-8.", name=path)) from error
    except BadRecipe as error:
        raise UsageError(
            tr(
                "{path}, {why}\nMend it, or delete the file to have the recipe detected.",
                path=path,
                why=error,
            )
        ) from error


def parse_recipe(text: str, source: str) -> Recipe:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        return _recipe(_lowered(tomllib.loads(text)), source)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", str(error))
        line = int(found[1]) if found and found[1] else text.rstrip().count("\n") + 1
        cause = str(error).replace(found[0], "") if found else error
        why = english("this is not valid TOML ({error})", error=cause)
        raise BadRecipe(english("line {line:d}: {error}", line=line, error=why)) from error
    except _Mistake as mistake:
        line = _line_of(text, mistake.place)
        raise BadRecipe(english("line {line:d}: {error}", line=line, error=mistake)) from mistake


def recipe_text(recipe: Recipe) -> str:
    """Without what each part's ecosystem supplies anyway. A comment says where a line came from."""
    import tomlkit

    document = tomlkit.document()
    document.add(
        tomlkit.comment("How HIVE sets this project up and checks it. `hive recipe` proves it again.")
    )
    document["format"] = FORMAT
    document["parts"] = parts = tomlkit.aot()
    for part in recipe.parts:
        parts.append(entry := tomlkit.table())
        for name, value in sorted(own_fields(part).items(), key=lambda item: _is_table(item[1])):
            entry[name] = item = tomlkit.item(_literal(value))
            if isinstance(item, tomlkit.items.Array) and len(item.as_string()) > 90:
                item.multiline(True)
            if name in part.sources and not _is_table(value):
                item.comment(f"from {part.sources[name]}")
    for name, checks in (("checks", recipe.checks), ("formatters", recipe.formatters)):
        if checks:
            document[name] = _literal(msgspec.to_builtins(checks))
    return tomlkit.dumps(document)


def own_fields(part: Part) -> dict[str, Any]:
    fields, usual = msgspec.to_builtins(part), msgspec.to_builtins(ecosystem(part.ecosystem).defaults)
    for table in _VARIABLES:
        fields[table] = {
            name: value for name, value in fields[table].items() if usual[table].get(name) != value
        }
        usual[table] = {}
    differing = {name: fields[name] for name in usual if fields[name] != usual[name] or name == "ecosystem"}
    return {name: value for name, value in differing.items() if name != "sources"}


def _is_table(value: Any) -> bool:
    return isinstance(value, dict) or (
        isinstance(value, list | tuple) and any(isinstance(each, dict) for each in value)
    )


def _literal(value: Any) -> Any:
    """Commands are full of quotes, and read best where none has to be escaped."""
    import tomlkit

    if isinstance(value, dict):
        return {name: _literal(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_literal(each) for each in value]
    if (
        isinstance(value, str)
        and re.search(r'["\\\n]', value)
        and not re.search(r"'''|'\Z|\A\n|[\0-\b\v-\x1f\x7f]", value)
    ):
        return tomlkit.string(value, literal=True, multiline="\n" in value or "'" in value)
    return value


def _recipe(document: dict[str, Any], source: str) -> Recipe:
    if document.pop("format", FORMAT) != FORMAT:
        raise _Mistake(
            "format", english("this HIVE reads format {number:d}. Run `hive upgrade`.", number=FORMAT)
        )
    if unknown := sorted(document.keys() - {"parts", "checks", "formatters"}):
        raise _Mistake(
            unknown[0], english("`{name}` belongs under a [[parts]] heading, if anywhere", name=unknown[0])
        )
    entries = document.pop("parts", None)
    if not (isinstance(entries, list) and entries and all(isinstance(each, dict) for each in entries)):
        raise _Mistake(
            "parts", english("a recipe needs at least one [[parts]] heading, with `test` under it")
        )
    parts = tuple(_part(fields, f"parts[{number}]") for number, fields in enumerate(entries))
    for number, part in enumerate(parts):
        if any(other.label == part.label for other in parts[:number]):
            raise _Mistake(f"parts[{number}]", english("two parts have the same folder and ecosystem"))
    checks = _converted(document.get("checks", ()), tuple[Check, ...], "checks")
    formatters = _converted(document.get("formatters", ()), tuple[Check, ...], "formatters")
    _require_sound((*checks, *formatters), (), "checks")
    return Recipe(parts, checks, formatters, source)


def _part(fields: dict[str, Any], place: str) -> Part:
    name = str(fields.get("ecosystem", OTHER)).strip().lower()
    if name not in (*LANGUAGES, OTHER):
        raise _Mistake(
            f"{place}.ecosystem", english("choose one of: {names}", names=", ".join((*LANGUAGES, OTHER)))
        )
    if unfit := [field for field in _STACKS_ONLY if field in fields]:
        raise _Mistake(f"{place}.{unfit[0]}", english("`{name}` is for stacks. Use `setup`.", name=unfit[0]))
    usual = msgspec.structs.asdict(ecosystem(name).defaults)
    if "test" in fields:
        # The usual ways to list and choose tests go with the usual command. So does a report.
        usual |= {"test_some": "", "list_tests": ""}
        writes_report = re.search("REPORT|hive_|HELPERS", str(fields["test"]))
        if usual["report_format"] == "junit" and not usual["report"] and not writes_report:
            usual["report_format"] = "junit" if fields.get("report") else "none"
        elif "REPORT" in str(fields["test"]) and usual["report_format"] == "none":
            usual["report_format"] = "junit"
    fields = {
        field: [value] if field in _LISTS and isinstance(value, str) else value
        for field, value in fields.items()
    }
    for table in _VARIABLES:
        if isinstance(given := fields.get(table), dict):
            texts = {
                key: str(value).lower() if isinstance(value, bool) else str(value)
                for key, value in given.items()
            }
            fields[table] = usual[table] | texts
    part: Part = _converted(usual | fields | {"ecosystem": name}, Part, place)
    if not part.test:
        raise _Mistake(place, english("this part lacks `test`, the command that runs its tests"))
    if outside := [program for program in part.requires if not re.fullmatch(r"\w[\w.+-]*", program)]:
        raise _Mistake(
            f"{place}.requires", english("{name!r} is not the name of a program on PATH", name=outside[0])
        )
    if part.report.startswith("/") or ".." in part.report:
        raise _Mistake(f"{place}.report", english("the reports must be in the part's folder"))
    _require_sound((*part.checks, *part.formatters), part.tools, place)
    try:
        re.compile(part.test_pattern)
        folder = clean_relative(part.folder) if part.folder.strip("./") else ""
    except (UnsafePath, re.error) as error:
        field = "folder" if isinstance(error, UnsafePath) else "test_pattern"
        raise _Mistake(f"{place}.{field}", str(error)) from error
    return msgspec.structs.replace(part, folder=folder)


def _require_sound(checks: tuple[Check, ...], tools: tuple[str, ...], place: str) -> None:
    for name in (*tools, *(tool for check in checks for tool in check.tools)):
        if not is_tool(name):
            message = english('{name!r} names no tool. Write it like "pypi:ruff" or "npm:pnpm@9".', name=name)
            raise _Mistake(f"{place}.tools", message)
    for check in checks:
        try:
            re.compile(check.exclude)
        except re.error as error:
            raise _Mistake(f"{place}.exclude", str(error)) from error


def _converted(value: Any, kind: Any, place: str) -> Any:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        message, _, inner = str(error).partition(" - at `$")
        place += inner.rstrip("`")
        if unknown := re.search(r"unknown field `(.*)`", message):
            from difflib import get_close_matches

            close = get_close_matches(unknown[1], [*Part.__struct_fields__, *Check.__struct_fields__], 1)
            place += f".{unknown[1]}"
            message = english("there is no field `{name}`.", name=unknown[1])
            message += " " + english("Did you mean `{name}`?", name=close[0]) if close else ""
        raise _Mistake(place, message) from error


def _lowered(value: Any) -> Any:
    """Field names in any letter case. The names of variables stay as they are."""
    if isinstance(value, list):
        return list(map(_lowered, value))
    if not isinstance(value, dict):
        return value
    named = {key.strip().lower().replace("-", "_"): inner for key, inner in value.items()}
    return {key: inner if key in _VARIABLES else _lowered(inner) for key, inner in named.items()}


def _line_of(text: str, place: str) -> int:
    """Follow a place such as "parts[1].checks[0].name" as far as the text shows it."""
    lines, at = text.lower().replace("-", "_").split("\n"), 0
    for name, index in re.findall(r"([^.\[\]]+)(?:\[(\d+)\])?", place):
        named = re.compile(rf"""\s*(\[+\s*(\w+\.)*{re.escape(name)}\s*\]|["']?{re.escape(name)}["']?\s*=)""")
        found = [number for number in range(at, len(lines)) if named.match(lines[number])]
        at = found[min(int(index or 0), len(found) - 1) if "[[" in lines[found[0]] else 0] if found else at
    return at + 1
