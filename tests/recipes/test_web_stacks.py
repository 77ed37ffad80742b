"""New projects in React, alone or with a Python back end."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hive.gates.static.placeholders import placeholders
from hive.recipes.detection import detect
from hive.recipes.stacks import built_in_stacks, choose_stack, load_stacks
from hive.settings.schema import Settings
from tests.support.server import ModelServer
from tests.support.team import ByTask, Team, asked, brief, build, files, plan, task

IDEAS = {
    "react": [
        "a React app",
        "A react dashboard for my expenses",
        "A todo list in TypeScript with React",
        "A TypeScript React app for notes",
        "Pomodoro timer (React, Vite)",
        "用React写一个计时器",
    ],
    "fullstack": [
        "a FastAPI back end with a React front end",
        "A notes site: React UI, Python backend",
        "A shop with Flask and React",
        "A React app whose server is written in Python",
    ],
    "python": [
        "Watch a folder and react to new files",
        "Read events and react quickly",
        "A Python tool that counts the hooks in a React app",
        "A FastAPI service for notes",
    ],
    "node": ["A TypeScript CLI that finds unused props in React components"],
}
APP = """export default function App({ name = "world" }: { name?: string }) {
  return <h1>Hello, {name}</h1>;
}
"""
TEST_APP = """import { render, screen } from "@testing-library/react";
import { expect, test } from "vitest";
import App from "../src/App.tsx";

test("r1 greets by name", () => {
  render(<App name="Ada" />);
  expect(screen.getByRole("heading")).toHaveTextContent("Hello, Ada");
});
"""
API = """from fastapi import FastAPI

app = FastAPI()


@app.get("/api/double/{number}")
def double(number: int) -> int:
    return 2 * number
"""
TEST_API = """from fastapi.testclient import TestClient

from app.main import app


def test_r2_doubles():
    assert TestClient(app).get("/api/double/4").json() == 8
"""


def real(test):
    for mark in (
        pytest.mark.slow,
        pytest.mark.toolchain,
        pytest.mark.usefixtures("installs"),
        pytest.mark.skipif(not shutil.which("npm"), reason="needs Node"),
    ):
        test = mark(test)
    return test


def as_the_readme_says(ran):
    commands = " && ".join([*ran.json["install"], *ran.json["test"]])
    assert all(command in (ran.project / "README.md").read_text() for command in ran.json["install"])
    env = os.environ | {"PATH": f"{os.environ['PATH']}:{Path(sys.executable).resolve().parent}:{os.defpath}"}
    used = subprocess.run(commands, shell=True, env=env, cwd=ran.project, capture_output=True, text=True)
    assert used.returncode == 0, used.stdout + used.stderr


def test_the_idea_chooses_a_web_stack_only_when_it_asks_for_one(tree_of):
    wanted, empty = {idea: name for name, ideas in IDEAS.items() for idea in ideas}, tree_of({})
    assert {idea: choose_stack(built_in_stacks(), "", empty, idea).name for idea in wanted} == wanted


def test_a_stack_of_the_users_for_react_outranks_ours(tree_of):
    mine = {"extends": "node", "keywords": ["react"], "test": "make test"}
    stacks = load_stacks(Settings(stacks={"mine": mine}), pytest.fail)
    assert choose_stack(stacks, "", tree_of({}), "a React app").name == "mine"


@pytest.mark.parametrize(
    ("name", "parts"), [("react", ["node"]), ("fullstack", ["backend/ (python)", "frontend/ (node)"])]
)
def test_the_recipe_is_detected_from_the_scaffold_whatever_its_name(tree_of, name, parts):
    one, other = (
        detect(tree_of(built_in_stacks()[name].files_for(each))).candidates for each in ("a", "2-b")
    )
    assert one == other
    assert [each[0].label for each in one] == parts
    front = one[-1][0]
    assert (front.test.split()[0], front.test_example) == ("vitest", "tests/{name}.test.tsx")
    assert [check.command for check in front.checks] == ["npm run build"]


@pytest.mark.parametrize(("name", "page"), [("react", "src/App.tsx"), ("fullstack", "frontend/src/App.tsx")])
def test_only_the_empty_page_counts_as_a_placeholder(name, page):
    scaffold = built_in_stacks()[name].files_for("a")
    assert [path for path, text in scaffold.items() if list(placeholders(path, text))] == [page]


@real
def test_a_react_app_is_not_done_until_its_page_is_written_and_builds():
    test_greeting = """import { expect, test } from "vitest";
import { greeting } from "../src/greeting.ts";

test("r1 words it", () => expect(greeting("Ada")).toBe("Hello, Ada"));
"""
    greeting = "export const greeting = (name: string) => `Hello, ${name}`;\n"
    run = {"command": "npm run dev", "url": "http://127.0.0.1:5173/"}
    team = Team(
        architect=brief("It greets by name", kind="web"),
        planner=[
            plan(task(files=["src/greeting.ts"], tests="tests/greeting.test.ts"), run=run),
            plan(task("T2", files=["src/App.tsx"], tests="tests/app.test.tsx"), run=run),
        ],
        tester=ByTask(
            T1=files({"tests/greeting.test.ts": test_greeting}), T2=files({"tests/app.test.tsx": TEST_APP})
        ),
        coder=ByTask(
            T1=files({"src/greeting.ts": greeting}),
            T2=[
                files({"src/App.tsx": APP.replace("string })", "string }, unused: number)")}),
                files({"src/App.tsx": APP}),
            ],
        ),
    )
    with ModelServer(team) as server:
        ran = build(server, "A React app that greets.")

    assert ran.status == 0, ran.output
    assert "src/App.tsx: the comment" in str(asked(server, "planner")[1].body)
    assert "TS6133" in str(asked(server, "coder", "T2")[1].body)
    assert (ran.project / "package-lock.json").exists()
    as_the_readme_says(ran)
    assert (ran.project / "dist/index.html").exists()


@real
def test_a_red_front_end_test_holds_up_a_project_with_a_back_end():
    team = Team(
        architect=brief("It greets by name", "It doubles a number", kind="web"),
        planner=plan(
            task("T1", files=["frontend/src/App.tsx"], tests="frontend/tests/app.test.tsx"),
            task(
                "T2",
                files=["backend/app/main.py"],
                tests="backend/tests/test_api.py",
                requirements=[2],
                packages=["fastapi", "uvicorn"],
            ),
            run={"command": "uvicorn app.main:app --port 8000", "url": "http://127.0.0.1:8000/api/double/2"},
        ),
        tester=ByTask(
            T1=files({"frontend/tests/app.test.tsx": TEST_APP}),
            T2=files({"backend/tests/test_api.py": TEST_API}),
        ),
        coder=ByTask(
            T1=[
                files({"frontend/src/App.tsx": APP.replace("Hello", "Bye")}),
                files({"frontend/src/App.tsx": APP}),
            ],
            T2=files({"backend/app/main.py": API}),
        ),
    )
    with ModelServer(team) as server:
        ran = build(server, "A FastAPI back end with a React front end.")

    assert ran.status == 0, ran.output
    assert "Bye, Ada" in str(asked(server, "coder", "T1")[1].body)
    assert ran.json["tests_passed"] == 2
    as_the_readme_says(ran)
