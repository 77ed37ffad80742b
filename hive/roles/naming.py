"""Naming a new test file."""

import re
from collections.abc import Container
from itertools import count
from pathlib import PurePosixPath


def free_test_path(path: str, taken: Container[str], topic: str = "") -> str:
    """This path, or one beside it. `taken` holds lower-cased names, as a runner may want each to be unique."""
    place = PurePosixPath(path)
    stem, dot, suffixes = place.name.partition(".")
    stem, ending, *_ = (*re.split(r"(?<=.)(_test|_spec|Tests?)$", stem), "")
    is_camel = ending.startswith("Test")
    gap = "" if is_camel else "_"
    topical = stem + (topic.title().replace("_", "") if is_camel else f"_{topic}") if topic else stem
    stems = (
        stem if number == 0 else f"{topical}{gap}{number}" if number > 1 else topical for number in count()
    )
    names = (f"{each}{ending}{dot}{suffixes}" for each in stems)
    return str(place.with_name(next(name for name in names if name.lower() not in taken)))
