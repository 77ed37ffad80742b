"""A scripted team behind a loopback server, and the `hive` command to drive it with."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from click.testing import CliRunner

from hive.cli.root import cli

IDEA = "A function add(a, b)."
EXAMPLES = IDEA + "\n>>> add(1, 2)\n3\n>>> add(10, 5)\n15\n"
ADD = "def add(a, b):\n    return a + b\n"
WRONG_ADD = "def add(a, b):\n    return a - b\n"
TEST_ADD = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
PASS = {"verdict": "pass", "issues": []}


def files(contents):
    """A plain reply that delivers these files."""
    return "\n".join(f"{path}\n````\n{text}````\n" for path, text in contents.items())


def brief(*requirements, **fields):
    requirements = list(requirements) or ["add(a, b) returns the sum"]
    return {
        "name": "calc",
        "summary": "Adds numbers.",
        "requirements": requirements,
        "questions": [],
        **fields,
    }


def task(id="T1", module="calc", depends_on=(), requirements=(1,), **fields):
    return {
        "id": id,
        "title": f"Write {module}",
        "role": "coder",
        "files": [f"{module}.py"],
        "tests": f"tests/test_{module}.py",
        "depends_on": list(depends_on),
        "requirements": list(requirements),
        **fields,
    }


def plan(*tasks, **fields):
    return {"tasks": list(tasks) or [task()], **fields}


class Team:
    """Answers by role; by default, it builds `calc.add`.

    A role's script is a reply, a function of the request, a list (in order, the last one repeating), or
    for a task's roles a `ByTask` of those. Other dicts are sent as JSON.
    """

    def __init__(self, **scripts):
        self.scripts = {
            "architect": brief(),
            "planner": plan(),
            "tester": files({"tests/test_calc.py": TEST_ADD}),
            "coder": files({"calc.py": ADD}),
            "reviewer": PASS,
            "verifier": "NO FINDINGS",
            **scripts,
        }
        self._asked, self._lock = Counter(), Lock()

    def __call__(self, seen):
        script, place = self.scripts[seen.role], seen.role
        if isinstance(script, ByTask):
            script, place = script[seen.task], (seen.role, seen.task)
        if isinstance(script, list):
            with self._lock:
                self._asked[place] += 1
                script = script[min(self._asked[place], len(script)) - 1]
        reply = script(seen) if callable(script) else script
        return json.dumps(reply) if isinstance(reply, dict) else reply


class ByTask(dict):
    pass


def modules(**dependencies):
    """Scripts for a project in which task T<name> writes m<name>.py, after the tasks that it names."""
    tasks = [
        task(f"T{name}", f"m{name}", [f"T{each}" for each in after]) for name, after in dependencies.items()
    ]

    def tester(seen):
        name = seen.task[1:]
        test = f"from m{name} import value\n\n\ndef test_{name}():\n    assert value() == {name!r}\n"
        return files({f"tests/test_m{name}.py": test})

    def coder(seen):
        return files({f"m{seen.task[1:]}.py": f"def value():\n    return {seen.task[1:]!r}\n"})

    return {"planner": plan(*tasks), "tester": tester, "coder": coder}


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def project(self):
        return Path(self.json["project"])

    @property
    def workspace(self):
        return Path(self.json["workspace"])

    def events(self, kind):
        return [json.loads(path.read_text()) for path in sorted(self.workspace.glob(f"audit/*-{kind}*.json"))]

    @property
    def triggers(self):
        return [event["data"]["trigger"] for event in self.events("transition")]

    @property
    def reviews(self):
        return [json.loads(path.read_text()) for path in sorted(self.workspace.glob("reviews/*.json"))]


def hive(*arguments, stdin=None):
    """Run the command in this process."""
    result = CliRunner().invoke(cli, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    return Ran(result.exit_code, result.stdout, result.stderr)


def hive_process(*arguments, **options):
    """Start the command as a process of its own, for tests that kill it."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "hive", *map(str, arguments)], **pipes | options)


def finished(process):
    stdout, stderr = process.communicate(timeout=240)
    return Ran(process.returncode, stdout, stderr)


def flags(server):
    return ["--model", "scripted", "--base-url", server.url, "--json"]


def build(server, idea=IDEA, *arguments):
    return hive("build", idea, "--yes", *flags(server), *arguments)


def asked(server, role, task=None):
    return [seen for seen in server.requests if seen.role == role and task in (None, seen.task)]


def configure(home, **sections):
    """Add these sections to the home's hive.json."""
    path = home / "hive/hive.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    settings = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(
        json.dumps(settings | {name: settings.get(name, {}) | sections[name] for name in sections})
    )


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
