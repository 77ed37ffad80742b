"""Anything else with a test command. Without a report for each test, only its exit status guards."""

import re

from msgspec.structs import replace

from hive.recipes.ecosystems.base import Ecosystem
from hive.recipes.folders import Folder
from hive.recipes.recipe import Check, Part

_RUNNERS = {
    "Makefile": "make",
    "makefile": "make",
    "GNUmakefile": "make",
    "justfile": "just",
    "Justfile": "just",
}
_SCRIPTS = ("test.sh", "run_tests.sh", "run-tests.sh", "script/test", "scripts/test", "scripts/test.sh")


class Other(Ecosystem):
    defaults = Part(
        ecosystem="other",
        report_format="none",
        test_files=(
            "/tests/**",
            "/test/**",
            "/spec/**",
            "/t/**",
            "test_*",
            "*_test.*",
            "*_spec.*",
            "*.test.*",
        ),
        test_example="tests/test_{name}",
        generated=("*.o", "*.a", "*.so", "*.class", "__pycache__/"),
        advice="Its test command gives only an exit status, so a new test must be one that the command already finds.",
    )

    def detect(self, folder: Folder) -> list[Part]:
        part = replace(self.defaults, folder=folder.path)
        if file := folder.first(*_RUNNERS):
            program = _RUNNERS[file]
            targets = re.findall(r"^([\w-]+)[^\n:=]*:(?!=)", folder.text(file), re.MULTILINE)
            if target := next((name for name in ("test", "tests", "check") if name in targets), ""):
                checks = (Check("lint", f"{program} lint", source=file),) if "lint" in targets else ()
                test = f"{program} {target}"
                return [replace(part, requires=(program,), test=test, checks=checks, sources={"test": file})]
        if script := folder.first(*_SCRIPTS):
            is_executable = folder.tree.entries[folder.rooted(script)].startswith("100755")
            command = f"./{script}" if is_executable else f"sh {script}"
            return [replace(part, test=command, runner_files=(f"/{script}",), sources={"test": script})]
        return []


ECOSYSTEM = Other()
