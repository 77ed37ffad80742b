"""A stack that is nothing but the record in the manual."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support.server import ModelServer
from tests.support.team import Team, asked, build, configure, files, plan, task

MANUAL = Path(__file__).parents[2] / "docs/recipes.md"
LIB = "pub fn add(a: i64, b: i64) -> String {\n    (a + b).to_string()\n}\n"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Rust")
def test_the_manuals_rust_record_builds_a_project(hermes_home, installs):
    configure(hermes_home, **json.loads(re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]))
    program = {"src/main.rs": 'fn main() {\n    println!("{}", calc::add(1, 2));\n}\n'}
    team = Team(
        planner=plan(
            task(files=["src/lib.rs", "src/main.rs"], tests="tests/calc.rs"), run={"command": "cargo run -q"}
        ),
        tester=files(
            {"tests/calc.rs": '#[test]\nfn r1_adds() {\n    assert_eq!(calc::add(2, 3), "5");\n}\n'}
        ),
        coder=[files({"src/lib.rs": LIB.replace("a + b", "a - b"), **program}), files({"src/lib.rs": LIB})],
    )
    with ModelServer(team) as server:
        ran = build(server, "Add two numbers, in Rust.", "--thorough")

    assert ran.status == 0, ran.output
    assert 'left: "-1"' in asked(server, "coder")[1].text
    assert ran.json["requirements"][0]["tests"] == ["tests/calc.rs::r1_adds"]
    assert "the rust stack has no `coverage` command" in " ".join(ran.json["strength"]["notes"])
    assert not os.path.lexists(ran.project / "target")
