"""Whether a structured file parses."""

import configparser
import json
import tomllib
from collections.abc import Callable

from hive.repo.paths import suffix_of
from hive.text import one_line


def parse_error(path: str, data: bytes) -> str:
    """Empty also for a format that is not known here."""
    try:
        _PARSERS.get(suffix_of(path), bytes)(data)
    except Exception as error:  # each parser has errors of its own
        return one_line(str(error), 200) or type(error).__name__
    return ""


def _commented_json(data: bytes) -> object:
    from hive.settings import commented_json

    return commented_json.parse(data)


def _yaml(data: bytes) -> object:
    import yaml

    return list(yaml.compose_all(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def _xml(data: bytes) -> object:
    from xml.parsers import expat

    return expat.ParserCreate().Parse(data, True)


def _toml(data: bytes) -> object:
    return tomllib.loads(data.decode("utf-8-sig"))


def _ini(data: bytes) -> None:
    configparser.RawConfigParser(allow_no_value=True).read_string(data.decode("utf-8-sig", "replace"))


_PARSERS: dict[str, Callable[[bytes], object]] = {
    suffix: parser
    for suffixes, parser in (
        ("json ipynb webmanifest geojson", json.loads),
        ("jsonc", _commented_json),
        ("yaml yml", _yaml),
        ("xml svg xsd csproj plist", _xml),
        ("toml", _toml),
        ("ini cfg", _ini),
    )
    for suffix in suffixes.split()
}
