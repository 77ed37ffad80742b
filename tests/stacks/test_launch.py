"""The program is really started, in the real sandbox."""

import secrets
import socket

import psutil
import pytest

from hive.errors import Stopped
from hive.gates.dynamic.launch import readme_command, try_launch
from hive.recipes.environments import Environments
from hive.recipes.stacks import Stack
from hive.settings.schema import Sandbox, Settings
from hive.storage.records import Launch
from hive.workspace.sandbox import UNCONFINED
from tests.support.server import ModelServer
from tests.support.team import ADD, Team, asked, brief, build, configure, files, plan, task

SERVER = """
if __name__ == "__main__":
    import subprocess, sys
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(STATUS)
            self.end_headers()

    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)", sys.argv[2]], start_new_session=True)
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Page).serve_forever()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def launches(ran):
    gates = [event for event in ran.events("gate") if event["key"].endswith((".gates", ".verify"))]
    return [(event["data"]["launched"], event["data"]["failure"] is None) for event in gates]


@pytest.mark.heavy
def test_a_server_must_answer_and_is_stopped_with_its_children(quick):
    port, mark = free_port(), secrets.token_hex(8)
    command = f"python calc.py {port} {mark}"
    team = Team(
        architect=brief(kind="web"),
        planner=plan(run={"command": command, "url": f"http://127.0.0.1:{port}/"}),
        coder=[files({"calc.py": ADD + SERVER.replace("STATUS", status)}) for status in ("500", "200")],
    )
    with ModelServer(team) as server:
        ran = build(server)

    assert ran.status == 0, ran.output
    assert launches(ran) == [(command, False), (command, True), (command, True)]
    assert "gave 500" in asked(server, "coder")[1].text
    assert command in (ran.project / "README.md").read_text()
    assert not [each for each in psutil.process_iter(["cmdline"]) if mark in (each.info["cmdline"] or ())]


@pytest.mark.parametrize(("command", "status"), [("python calc.py", 0), ("python clac.py", 1)])
@pytest.mark.slow
def test_a_toolman_task_runs_the_readmes_command(quick, hermes_home, command, status):
    configure(hermes_home, orchestrator={"max_replans": 0})
    check = task("T2", role="toolman", files=[], tests="", depends_on=["T1"], requirements=[])
    readme = f"# calc\n\n```sh\npip install .\n{command}\n```\n"
    team = Team(
        planner=plan(task(files=["calc.py", "README.md"]), check),
        coder=files({"calc.py": ADD, "README.md": readme}),
    )
    with ModelServer(team) as server:
        ran = build(server)

    assert ran.status == status, ran.output
    assert launches(ran)[1] == (command, not status)
    assert not asked(server, "toolman")


@pytest.fixture
def open_checkout(tmp_path, tree_of, installs):
    """Without a loopback of its own, as on macOS."""
    stack = Stack(name="sh", test="", test_files=(), test_pattern="", test_example="")
    environments = Environments(
        stack.recipe, UNCONFINED, Settings(sandbox=Sandbox(test_seconds=8)), tmp_path / "trees"
    )
    with environments.set_up(tree_of({})) as checkout:
        yield checkout


def test_a_server_that_crashes_shows_why(open_checkout):
    failure = try_launch(
        Launch("echo no such module; exit 3", f"http://127.0.0.1:{free_port()}/"), lambda: open_checkout
    ).failure
    assert failure.detail.splitlines() == [
        "no such module",
        "The server ended, with status 3, before it answered.",
    ]


def test_another_server_cannot_answer_for_the_project(open_checkout):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(Stopped, match="Another program"):
        try_launch(Launch("sleep 5", f"http://127.0.0.1:{other.getsockname()[1]}/"), lambda: open_checkout)


@pytest.mark.parametrize(
    ("readme", "launch"),
    [
        ("```sh\npython3 -m venv .venv && . .venv/bin/activate\nwc2 test.txt\n```", Launch("wc2 test.txt")),
        ("```console\r\n$ todo <text>\r\n$ todo add \\\r\n  '<b>'\r\nadded\r\n```", Launch("todo add '<b>'")),
        ("```python\nx()\n```\n```bash\nnpm install\nnpm run build\nnpm test\n```", None),
        (
            "```sh\nnpm start\ncurl -d x http://localhost:3000/new\ncurl http://localhost:3000/all\n```",
            Launch("npm start", "http://localhost:3000/all"),
        ),
    ],
)
def test_the_readmes_command_is_the_first_that_runs_the_program(readme, launch):
    assert readme_command(readme) == launch
