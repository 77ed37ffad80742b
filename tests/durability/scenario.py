"""One build that passes through every working state, and a witness to what it pays for.

TA is written with tools while TB needs a second attempt. The Reviewer then rejects TC, and a second
plan replaces it with TD. Each reply depends on its request alone, so a call that is cut off can be repeated.
"""

import json
import threading
from pathlib import Path

from hive.settings.paths import workspaces_dir
from tests.support.environment import use_light_runner as use_light_runner
from tests.support.server import Say
from tests.support.team import PASS, brief, files, git, modules, plan, task

IDEA = "Modules that each know their letter."
CHANGE = "Add a module for the letter E."


def module(letter):
    return f"def value():\n    return {letter!r}\n"


def scripted(seen):
    letter, is_change = (seen.task or "T")[1:], CHANGE in seen.text
    match seen.role, letter:
        case "architect", _:
            return Say(
                json.dumps(brief("mE knows its letter" if is_change else "Modules know their letters"))
            )
        case "planner", _ if is_change:
            return Say(json.dumps(plan(task("TE", "mE"))))
        case "planner", _ if "The last plan did not hold" in seen.text:
            return Say(json.dumps(plan(task("TD", "mD"))))
        case "planner", _:
            return Say(json.dumps(modules(A="", B="", C="AB")["planner"]))
        case "verifier", _:
            return Say(f"NO FINDINGS in version {1 + is_change}")
        case "tester", _:
            return Say(modules()["tester"](seen))
        case "coder", "A":
            return (
                Say(calls=[("file_write", {"path": "draft.py", "content": module("A")})]),
                Say(calls=[("shell_exec", {"command": "mv draft.py mA.py"})]),
                Say("It is written."),
            )[len(seen.tool_results)]
        case "coder", "B" if "What went wrong last time" not in seen.text:
            return Say(files({"mB.py": module("wrong")}))
        case "coder", _:
            return Say(files({f"m{letter}.py": module(letter)}))
        case "reviewer", "C":
            return Say(
                json.dumps({"verdict": "fatal", "issues": [{"file": "mC.py", "message": "Needless."}]})
            )
    return Say(json.dumps(PASS))


class Witness:
    """Answers as its script does, and notes each request whose answer was on disk already."""

    def __init__(self, script=scripted):
        self.script, self.bought_again = script, []
        self._stored, self._lock = {}, threading.Lock()

    def __call__(self, seen):
        say = self.script(seen)
        reply = (seen.role, seen.task or "", say.text, [name for name, _ in say.calls])
        with self._lock:
            for path in set(workspaces_dir().glob("*/audit/*-model*.json")) - self._stored.keys():
                self._stored[path] = _reply_in(json.loads(path.read_text()))
            if any(stored == reply and path.exists() for path, stored in self._stored.items()):
                self.bought_again.append(reply)
        return say


def _reply_in(event):
    message = event["data"]["reply"]["message"]
    calls = [call["name"] for call in message.get("tool_calls", [])]
    return event["data"]["role"], event["task"].partition(".")[0], message.get("content", ""), calls


def delivered(project):
    """Every file in a project, which must be just what is committed there."""
    assert not git(project, "status", "--porcelain")
    project = Path(project)
    paths = (path.relative_to(project) for path in project.rglob("*") if path.is_file())
    return {str(path): (project / path).read_bytes() for path in paths if path.parts[0] != ".git"}


def leftovers(workspace):
    patterns = (
        "**/.*.tmp",
        "trees/*",
        "replay",
        "repo.git/index-*",
        "repo.git/**/tmp_*",
        "repo.git/**/*.lock",
    )
    return [path for pattern in patterns for path in Path(workspace).glob(pattern)]
