"""JavaScript and TypeScript: npm, pnpm, Yarn and Bun; node:test, Vitest, Jest, Mocha, AVA and tape."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from hive.recipes.cases import Case
from hive.recipes.ecosystems.base import Ecosystem, RawRun
from hive.recipes.ecosystems.node import canaries, linters
from hive.recipes.ecosystems.node.managers import LOCKS
from hive.recipes.ecosystems.node.parts import DEFAULTS, Candidates
from hive.recipes.ecosystems.node.project import MANIFEST, Package
from hive.recipes.ecosystems.node.reports import source_of, tap_cases
from hive.recipes.folders import Folder, table
from hive.recipes.recipe import Part

_PACKAGE = re.compile(r"((?:@[\w~][\w.~-]*/)?[A-Za-z\d][\w.~-]*)(?:@(?!\.)[\w^~<>=*][\w.^~<>=*+| -]*)?")
_DEVELOPMENT = re.compile(
    r"@(types|testing-library|vitest|jest|playwright|eslint|typescript-eslint|biomejs|vitejs|faker-js)/.*"
    r"|(vitest|jest|mocha|chai|sinon|eslint|prettier)(-.*)?|(ts|babel)-jest|vite(-plugin-.*)?|typescript(-eslint)?"
    r"|ava|tap|tape|uvu|jasmine|supertest|nock|msw|fast-check|c8|nyc|tsd|tsx|ts-node|tsup|cypress|happy-dom"
)


class Node(Ecosystem):
    markers = (MANIFEST,)
    suffixes = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
    registry = "npm"
    package_format = "name or name@^version"
    defaults = DEFAULTS

    def detect(self, folder: Folder) -> list[Part]:
        if MANIFEST not in folder:
            return []
        parts = list(Candidates(Package(folder)))
        return [part for number, part in enumerate(parts) if part not in parts[:number]]

    def covers(self, parent: Folder, child: Folder) -> bool:
        """A package.json that only says how to load a folder's files is no project either."""
        inner = Package(child)
        members = [member.folder.path for member in Package(parent).members]
        is_inside = any(child.path.startswith(f"{path}/") for path in members) and not child.first(*LOCKS)
        return child.path in members or is_inside or not (inner.scripts or inner.dependencies)

    def read_report(self, run: RawRun) -> list[Case]:
        if run.part.report_format in ("ava", "tape") and run.reports:
            return tap_cases(run.reports[0].read_text("utf-8", "replace"), run.part.report_format)
        cases = super().read_report(run)
        if built := {case.file for case in cases if case.file and case.file not in run.folder}:
            tests = run.folder.glob(*run.part.test_files)
            sources = {path: source_of(path, tests) for path in built}
            return [replace(case, file=sources.get(case.file, case.file)) for case in cases]
        return cases

    def blank_test(self, folder: Folder, beside: str, name: str) -> tuple[str, str]:
        return canaries.blank_test(folder, beside, name)

    def with_canary(self, text: str, canary: str) -> str:
        return canaries.with_canary(text, canary)

    def is_package(self, entry: str) -> bool:
        return bool(_PACKAGE.fullmatch(entry)) and not entry.endswith((".tgz", ".tar", ".tar.gz"))

    def is_dev_package(self, entry: str) -> bool:
        named = _PACKAGE.fullmatch(entry)
        return bool(named and _DEVELOPMENT.fullmatch(named[1]))

    def check_settings(self, name: str, text: str) -> Any:
        with suppress(ValueError):
            return linters.settings_in(table(json.loads(text))) if name == MANIFEST else None
        return None


ECOSYSTEM = Node()
