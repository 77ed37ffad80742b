"""Small repositories for builds with --in, and a scripted team that adds `sub` to one."""

import subprocess

from tests.support.server import ModelServer, Say
from tests.support.team import ADD, TEST_ADD, Team, brief, build, files, git

SUB = "\n\ndef sub(a, b):\n    return a - b\n"
TEST_SUB = "from calc import sub\n\n\ndef test_sub():\n    assert sub(5, 3) == 2\n"


def subtraction(**scripts):
    defaults = {
        "architect": brief("sub(a, b) subtracts"),
        "tester": files({"tests/test_calc.py": TEST_SUB}),
        "coder": files({"calc.py": ADD + SUB}),
    }
    return Team(**defaults | scripts)


def repository(folder, contents):
    for path, text in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    return folder


def calculator(tmp_path, contents=None):
    return repository(
        tmp_path / "project", {"calc.py": ADD, "tests/test_calc.py": TEST_ADD} | (contents or {})
    )


def changed(project, team, request="Add sub(a, b).", *arguments):
    """Build with --in. The result has the server too."""
    with ModelServer(team) as server:
        ran = build(server, request, "--in", project, *arguments)
    ran.server = server
    return ran


def delivered(ran, path):
    command = ["git", "-C", ran.project, "show", f"{ran.json['branch']}:{path}"]
    return subprocess.run(command, check=True, capture_output=True).stdout


def edit(old, new):
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def use(name, /, **arguments):
    return Say(calls=[(name, arguments)])


def statuses(ran):
    return [entry["status"] for entry in ran.json["requirements"]]
