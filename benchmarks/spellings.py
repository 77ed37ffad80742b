"""Matching the names that test runners print with the cases in HIVE's reports."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from hive.recipes.cases import Case, without_addresses


def cases_by_name(names: Iterable[str], cases: Iterable[Case]) -> dict[str, list[Case]]:
    """A name may stand for several cases, such as tests of one name in two packages."""
    whole, partial = defaultdict[str, list[Case]](list), defaultdict[str, list[Case]](list)
    for case in cases:
        if case.group:
            for spelling in _whole_names(case):
                whole[spelling].append(case)
            for spelling in _partial_names(case):
                partial[spelling].append(case)
    # The line of a Rust doc test moves with any edit above it.
    plain = {
        name: re.sub(r" \(line \d+\)( - [a-z ]+)?$", "", without_addresses(name).strip()) for name in names
    }
    return {name: whole.get(key) or partial.get(key, []) for name, key in plain.items()}


def _whole_names(case: Case) -> Iterator[str]:
    name = case.name.strip()
    yield from (name, case.id)
    if case.file.endswith(".py"):
        yield _node_id(case)
        yield from (f"{name} ({case.group})", f"{name} ({case.group}.{name})")  # unittest
    elif case.file.endswith(".rs") and (example := re.fullmatch(r"(.*?) ?example\[\d+\]", name)):
        yield f"{case.group} - {example[1]}".strip()
    elif subtest := re.fullmatch(r"(\w+)\[(.*)\]", name):  # Go
        yield f"{subtest[1]}/{subtest[2]}"
    for separator in (" ", " > ", " \u203a "):  # JavaScript
        yield (title := name.replace(" > ", separator))
        yield from (f"{case.file}{between}{title}" for between in ("::", " > "))


def _partial_names(case: Case) -> Iterator[str]:
    if case.file.endswith(".py"):
        yield _node_id(case).partition(" ")[0]  # SWE-bench cuts an id at its first space
    elif len(titles := case.name.split(" > ")) > 1:
        yield from (title.strip() for title in titles)
        yield from (" > ".join(titles[:count]) for count in range(2, len(titles)))  # a suite


def _node_id(case: Case) -> str:
    """The group is the dotted module, then any classes."""
    names, module = case.group.replace("/", ".").split("."), PurePosixPath(case.file).stem
    classes = names[len(names) - names[::-1].index(module) :] if module in names else []
    return "::".join([case.file, *classes, case.name])
