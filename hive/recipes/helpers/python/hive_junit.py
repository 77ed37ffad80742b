"""Writes the report that HIVE reads. Like the other modules here, it runs on the project's own Python, 3.7 or later."""

from __future__ import annotations

import os
import re
from typing import Iterable
from xml.sax.saxutils import escape, quoteattr


def dotted(path: str) -> str:
    return re.sub(r"\.py$", "", path).replace("/", ".")


def write(path: str, cases: Iterable[tuple[str, ...]]) -> None:
    """Each case is its class name, name, file, mark and text. A file that did not load has no class name."""
    rows = []
    for group, name, file, mark, text in cases:
        plain = re.sub(r"\x1b\[[0-9;]*m", "", text)  # a project's settings may force colours on
        inner = f"<{mark}>{escape(plain)}</{mark}>" if mark else ""
        rows.append(
            f"<testcase classname={quoteattr(group)} name={quoteattr(name)} file={quoteattr(file)}>{inner}</testcase>"
        )
    document = "\n".join(["<testsuite>", *rows, "</testsuite>"])
    with open(path, "w", encoding="utf-8") as report:
        report.write(re.sub("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "?", document))


def wanted_tests() -> set[str] | None:
    """The tests that HIVE asks for, without their parameters. None means all."""
    if not os.environ.get("TEST_NAMES"):
        return None
    with open(os.environ["TEST_NAMES"], encoding="utf-8") as names:
        return {line.partition("[")[0] for line in names.read().splitlines()} or None
