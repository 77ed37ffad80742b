"""The builds that a release is recorded with, and the scripted team that also finishes them later."""

import json

from tests.durability.scenario import use_light_runner
from tests.support.server import ModelServer, Say, Status
from tests.support.team import PASS, ByTask, Team, brief, configure, files, git, modules, plan, task

CHECK = "test -f mOld.py"
QUESTION = "Capital letters?"
REFUSED = Status(401)  # stops a build at once, with no retry
WRITE = Say(calls=[("file_write", {"path": "draft.py", "content": "def value():\n    return 'B'\n"})])
MOVE = Say(calls=[("shell_exec", {"command": "mv draft.py mB.py"})])
PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "letters"
version = "1"

[tool.hatch.build]
include = ["/m*.py"]
"""


def prepare(home):
    use_light_runner(home)
    limits = {"max_retries": 2, "max_replans": 1, "small_model_samples": 2}
    configure(home, orchestrator=limits, memory={"backend": "tfidf"})


def module(letter, value=None):
    return files({f"m{letter}.py": f"def value():\n    return {value or letter!r}\n"})


def team(name, **scripts):
    """Writes module A, unless the scripts say otherwise."""
    architect = brief("Modules know their letters", name=name, summary=f"Letters, {name}.")
    return Team(**{"architect": architect, **modules(A=""), "reviewer": review} | scripts)


def asking(name):
    return brief("Modules know their letters", name=name, questions=[QUESTION])


def review(seen):
    if "# Tests that keep failing" in seen.text:
        return {"rulings": [{"test": f"test_{seen.task[1:]}", "reason": "As asked.", "ruling": "stands"}]}
    return PASS


def with_tools(last):
    """B's file exists only through the two tool steps, so losing either fails the task."""
    return lambda seen: (WRITE, MOVE, last)[len(seen.tool_results)]


def halting(name):
    """A is accepted. B fails once, and its second attempt is cut off after two tool steps."""
    coder = ByTask(TA=module("A"), TB=[module("B", "wrong"), with_tools(REFUSED)])
    return team(name, planner=modules(A="", B="A")["planner"], coder=coder)


def changing(name, letter):
    return team(name, planner=plan(task(f"T{letter}", f"m{letter}")))


def small_team(**scripts):
    defaults = {
        "architect": {"name": "small"},
        "planner": {"tasks": [{"title": "Write A", "files": ["letter.py"]}]},
        "tester": "```python\nfrom letter import value\n\n\ndef test_A():\n    assert value() == 'A'\n```",
        "coder": sample("A"),
    }
    return Team(**defaults | scripts)


def sample(value):
    return f"```python\ndef value():\n    return {value!r}\n```"


def serving(answer, small=False):
    listed = {"id": "scripted", "owned_by": "vllm", "root": "tiny-1b", "max_model_len": 8192}
    return ModelServer(answer, pages={"/v1/models": {"data": [listed]}} if small else None)


def repository(folder):
    (folder / "tests").mkdir(parents=True)
    (folder / "pyproject.toml").write_text(PYPROJECT)
    (folder / "mOld.py").write_text("def value():\n    return 'Old'\n")
    (folder / "tests/test_mOld.py").write_text(
        "from mOld import value\n\n\ndef test_old():\n    assert value() == 'Old'\n"
    )
    git(folder, "init", "-q", "--template=", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    return folder


def idea(name):
    return f"Modules that each know their letter, called {json.dumps(name)}."
