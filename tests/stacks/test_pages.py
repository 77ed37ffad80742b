"""A served page is opened in the machine's Chromium, or has its files fetched, in the real sandbox."""

import shutil
import socket

import pytest

from hive.cli.doctor.machine import check_browser
from hive.gates.dynamic.launch import try_launch
from hive.recipes.environments import Environments
from hive.recipes.stacks import Stack
from hive.settings.schema import Settings
from hive.storage.records import Launch
from hive.workspace.sandbox import find_sandbox
from hive.workspace.trees import TreeStore
from tests.support.environment import LEAST_PROOF
from tests.support.server import ModelServer
from tests.support.team import ADD, TEST_ADD, Team, asked, brief, build, configure, files, plan, task

CHROMIUM = shutil.which("chromium")  # before the tests' own PATH hides it
SCRIPT = '<!doctype html><link rel="icon" href="favicon.ico"><script type="module" src="app.js"></script>'
BROKEN_FILES = [
    ({"index.html": SCRIPT}, "app.js gave 404"),
    ({"index.html": SCRIPT, "app.js": 'import { a } from "./lib/a.js";'}, "lib/a.js gave 404"),
    ({"index.html": '<link rel="stylesheet" href="a.css">', "a.css": '@import "b.css";'}, "b.css gave 404"),
    ({"index.html": '<img src="logo.png">'}, "logo.png gave 404"),
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def chromium(monkeypatch):
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    monkeypatch.setenv("CHROME_BIN", CHROMIUM)


@pytest.fixture
def look(tmp_path, tree_of, installs):
    def look(contents, **passed):
        stack, port = Stack(name="sh", test="", test_files=(), test_pattern="", test_example=""), free_port()
        environments = Environments(
            stack.recipe, find_sandbox("auto"), Settings(), tmp_path / "trees", passed=passed
        )
        launch = Launch(f'"$PYTHON" -m http.server {port} --bind 127.0.0.1', f"http://127.0.0.1:{port}/")
        with environments.set_up(tree_of(contents)) as checkout:
            return try_launch(launch, lambda: checkout)

    return look


@pytest.mark.parametrize(("contents", "fault"), BROKEN_FILES)
def test_with_no_browser_a_missing_file_is_still_red(look, contents, fault):
    assert fault in look(contents).failure.detail


@pytest.mark.parametrize(
    ("browser", "why"),
    [("", "no Chromium was found"), pytest.param("false", "Chromium did not start", marks=pytest.mark.heavy)],
)
def test_a_page_that_no_browser_opened_is_reported(look, monkeypatch, browser, why):
    monkeypatch.setenv("CHROME_BIN", browser)
    seen = look(
        {"index.html": SCRIPT + '<template><img src="{x}"></template>', "app.js": '// import "./old.js"'}
    )
    assert (seen.failure, seen.screenshots) == (None, {})
    assert f"not tried in a browser ({why}" in seen.unguarded[0]


@pytest.mark.slow
@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("contents", "fault"),
    [
        BROKEN_FILES[0],
        (
            {"index.html": SCRIPT, "app.js": "document.querySelector('#no').focus()"},
            "Script error: TypeError",
        ),
        ({"index.html": SCRIPT, "app.js": "await fetch('/api/items')"}, "/api/items gave 404"),
        ({"index.html": SCRIPT, "app.js": "import 'lodash'"}, "lodash"),
    ],
)
def test_a_script_error_or_a_failed_request_is_red(chromium, look, contents, fault):
    seen = look(contents)
    assert fault in seen.failure.detail
    assert seen.screenshots


@pytest.mark.slow
@pytest.mark.toolchain
def test_what_the_sandbox_cannot_reach_is_unguarded(chromium, look):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        elsewhere = f"http://127.0.0.1:{unheard.getsockname()[1]}/chart.js"
        seen = look({"index.html": f'<script src="{elsewhere}"></script><script>new Chart()</script>'})
    assert seen.failure is None
    assert (elsewhere in seen.unguarded[0], "Chart is not defined" in seen.unguarded[1]) == (True, True)


@pytest.mark.slow
@pytest.mark.toolchain
def test_a_page_that_shows_a_passed_value_is_not_pictured(chromium, look):
    seen = look({"index.html": "<p>key: swordfish</p>"}, SHOP_KEY="swordfish")
    assert (seen.failure, seen.unguarded, seen.screenshots) == (None, [], {})


@pytest.mark.slow
@pytest.mark.toolchain
def test_doctor_tries_the_browser(chromium, monkeypatch):
    assert [result.status for result in check_browser(Settings())] == ["ok"]
    monkeypatch.setenv("CHROME_BIN", "false")
    assert [result.status for result in check_browser(Settings())] == ["warn"]


CLICKING = """

def test_the_button_adds():
    import os
    from pathlib import Path

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=os.environ.get("CHROME_BIN")).new_page()
        page.goto(Path("index.html").resolve().as_uri())
        page.fill("input", "2")
        page.click("button")
        assert page.input_value("input") == "3"
"""
FORM = "<input><button onclick='this.previousSibling.value++'>Add one</button>"


@pytest.mark.slow
@pytest.mark.toolchain
def test_a_build_repairs_its_page_and_its_tests_can_click(chromium, installs, hermes_home):

    configure(hermes_home, proof=LEAST_PROOF)
    url = f"http://127.0.0.1:{(port := free_port())}/"
    team = Team(
        architect=brief(kind="web"),
        planner=plan(
            task(files=["calc.py", "index.html"], dev_packages=["playwright"]),
            run={"command": f"python -m http.server {port} --bind 127.0.0.1", "url": url},
        ),
        tester=files({"tests/test_calc.py": TEST_ADD + CLICKING}),
        coder=[files({"calc.py": ADD, "index.html": f"{page}\n"}) for page in (SCRIPT + FORM, FORM)],
    )
    with ModelServer(team) as server:
        ran = build(server)

    assert (ran.status, ran.json["tests_passed"]) == (0, 2), ran.output
    assert "app.js gave 404" in asked(server, "coder")[1].text
    assert "$CHROME_BIN" in asked(server, "tester")[0].text
    assert "Chromium" in asked(server, "planner")[0].text
    [verified] = [event["data"] for event in ran.events("gate") if event["key"].endswith(".verify")]
    store = TreeStore(next(ran.workspace.glob("**/objects")).parent)
    assert store.blob(verified["screenshots"][url].split()[1]).startswith(b"\x89PNG")


@pytest.mark.heavy
def test_a_static_site_is_served_though_the_plan_names_no_command(installs, hermes_home):
    configure(hermes_home, proof=LEAST_PROOF, orchestrator={"max_replans": 0})
    test = (
        'import test from "node:test";\nimport assert from "node:assert/strict";\nimport { add } from "../calc.js";\n'
        'test("adds", () => assert.equal(add(2, 3), 5));\n'
    )
    team = Team(
        planner=plan(task(files=["calc.js", "index.html"], tests="tests/calc.test.js")),
        tester=files({"tests/calc.test.js": test}),
        coder=files({"calc.js": "export const add = (a, b) => a + b;\n", "index.html": f"{SCRIPT}\n"}),
    )
    with ModelServer(team) as server:
        ran = build(server, "A JavaScript page that adds numbers.")

    assert ran.status == 1
    assert "app.js gave 404" in ran.output
