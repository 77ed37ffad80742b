import base64
import os
import pty
import termios
import threading

import pytest

from hive import api
from tests.durability.forks import Forks
from tests.support.repositories import SUB, TEST_SUB, calculator, statuses, subtraction, use
from tests.support.server import ModelServer
from tests.support.team import (
    ADD,
    IDEA,
    PASS,
    TEST_ADD,
    Team,
    asked,
    brief,
    build,
    configure,
    files,
    flags,
    hive,
    modules,
    plan,
    task,
)
from tests.support.terminal import read_until

NOTHING_NEW = {"requirements": []}
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def telling(text, reply):
    """A script that has the user speak, once, while this reply is being written."""
    said = threading.Event()

    def script(seen):
        if not said.is_set():
            said.set()
            api.tell(text)
        return reply

    return script


def architect(weighed, *drafts):
    team = Team(architect=list(drafts) or brief())
    return lambda seen: weighed if "The advice to weigh" in seen.text else team(seen)


def adding_sub(**scripts):
    return {
        "planner": [plan(), plan(task("T2", requirements=[2], title="Subtract", tests="tests/test_sub.py"))],
        "tester": [files({"tests/test_calc.py": TEST_ADD}), files({"tests/test_sub.py": TEST_SUB})],
        **scripts,
    }


def test_a_plan_waits_for_approval_even_under_yes_and_is_not_bought_again(quick, tmp_path):
    project = calculator(tmp_path, {"pytest.ini": "[pytest]\n"})
    proposed = plan(task(files=["calc.py", "tests/test_calc.py", "pytest.ini"]))
    with ModelServer(subtraction(planner=proposed)) as server:
        waiting = build(server, "Add sub(a, b).", "--in", project, "--approve-plan")
        assert (waiting.status, waiting.json["state"]) == (3, "PLANNING")
        assert waiting.json["plan"]["protected"] == ["tests/test_calc.py", "pytest.ini"]
        assert all(
            text in waiting.stderr
            for text in ("Write calc", "calc.py", "may change", "tokens", "--answer yes")
        )
        assert hive("resume", "--yes").status == hive("status", "--wait").status == 3
        assert "WAITING" in hive("report", "-o", "-").stdout
        assert [seen.role for seen in server.requests] == ["architect", "planner"]
        ran = hive("resume", "--answer", "Yes.", "--json")
    assert (ran.status, ran.json["plan"], len(asked(server, "planner"))) == (0, None, 1)
    assert hive("replay").status == 0


@pytest.mark.heavy
def test_an_amendment_changes_the_requirements_and_the_plan_which_is_shown_again(quick):
    plans = [plan(task(), task("T2", "extra", requirements=[2])), plan()]
    weighed = {"requirements": [], "withdrawn": [1]}
    plans[0]["tasks"][0]["requirements"], plans[0]["tasks"][1]["requirements"] = [2], [1]
    team = Team(
        architect=architect(weighed, brief("There is an extra", "add(a, b) returns the sum")), planner=plans
    )
    with ModelServer(team) as server:
        build(server, IDEA, "--approve-plan")
        again = hive("resume", "--answer", "Leave out the extra.", "--json")
        assert again.status == 3 and again.json["plan"]["requirements"] == ["add(a, b) returns the sum"]
        assert all(
            text in asked(server, "planner")[1].text for text in ("Leave out the extra.", "Write extra")
        )
        ran = hive("resume", "--answer", "yes", "--json")
    assert (ran.status, [each["key"] for each in ran.json["tasks"]]) == (0, ["T1"])
    assert "Leave out the extra." in asked(server, "coder")[0].text
    assert hive("replay").status == 0


@pytest.mark.heavy
def test_a_later_plan_waits_again_only_for_a_protected_file_that_was_not_approved(quick, tmp_path):
    plans = [
        plan(),
        plan(task(title="Again")),
        plan(task(title="Wider", files=["calc.py", "tests/test_calc.py"])),
    ]
    fatal = {"verdict": "fatal", "issues": [{"file": "calc.py", "message": "No."}]}
    with ModelServer(subtraction(planner=plans, reviewer=[fatal, fatal, PASS])) as server:
        build(server, "Add sub(a, b).", "--in", calculator(tmp_path), "--approve-plan")
        waiting = hive("resume", "--answer", "yes", "--json")
        assert (waiting.status, waiting.json["plan"]["tasks"][0]["title"]) == (3, "Wider")


@pytest.mark.heavy
def test_in_a_terminal_several_tasks_are_shown_first_and_typed_advice_is_heard(quick, forks):
    scripts, heard = modules(a=[], b=["a"]), threading.Event()
    coder = scripts["coder"]
    scripts["coder"] = lambda seen: heard.wait(120) and coder(seen)
    terminal, device = pty.openpty()
    modes = termios.tcgetattr(device)
    with ModelServer(Team(architect=architect(NOTHING_NEW), **scripts)) as server:
        process = forks.start("build", IDEA, *flags(server), terminal=device)
        read_until(terminal, "Enter to build")
        os.write(terminal, b"\n")
        assert "after: Ta" in read_until(terminal, "Enter to build")
        os.write(terminal, b"\n")
        read_until(terminal, "Type advice")
        os.write(terminal, "Use tabx\x7fs\x1b[A, 谢谢\n".encode())
        read_until(terminal, "You said")
        heard.set()
        read_until(terminal, "Evidence")
        ran = process.finish()
    assert termios.tcgetattr(device) == modes
    os.close(terminal)
    os.close(device)
    assert (ran.status, ran.json["advice"]) == (0, ["Use tabs, 谢谢"])
    assert "Use tabs, 谢谢" in asked(server, "coder", "Tb")[0].text


def test_advice_joins_a_conversation_without_changing_its_beginning(quick):
    turns = [
        telling("Name it <b>well</b>.", use("list_dir")),
        use("file_read", path="x"),
        files({"calc.py": ADD}),
    ]
    with ModelServer(Team(architect=architect(NOTHING_NEW), coder=turns)) as server:
        ran = build(server)
    first, second, third = (seen.turns for seen in asked(server, "coder"))
    assert second[: len(first)] == first and third[: len(second)] == second
    assert second[-1]["role"] == "user" and "Name it <b>well</b>." in second[-1]["content"]
    assert all("Name it" in asked(server, role)[0].text for role in ("reviewer", "verifier"))
    assert (ran.status, ran.json["version"], statuses(ran)) == (0, 1, ["verified"])
    assert "Name it &lt;b&gt;well" in hive("report", "-o", "-").stdout

    late = hive("tell", "Too late.")
    assert late.status == 2 and "hive change 'Too late.'" in late.stderr
    assert [hive("tell", text).status for text in (" ", "x" * 10_001)] == [2, 2]


@pytest.mark.heavy
def test_advice_that_asks_for_more_becomes_a_requirement_with_its_own_evidence(one_chance):
    coder = [telling("Subtract too.", files({"calc.py": ADD})), files({"calc.py": ADD + SUB})]
    scripts = adding_sub(architect=architect({"requirements": ["sub(a, b) subtracts"]}), coder=coder)
    with ModelServer(Team(**scripts)) as server:
        ran = build(server)
    assert (ran.status, ran.json["version"], statuses(ran)) == (0, 1, ["verified", "verified"]), ran.output
    assert ran.json["requirements"][1]["tests"] == ["tests/test_sub.py::test_sub"]
    assert hive("replay").status == 0


@pytest.mark.heavy
@pytest.mark.parametrize("fault", ["", "transition.after:9"])
def test_advice_during_the_second_look_becomes_the_next_version(quick, forks, fault):
    scripts = adding_sub(
        architect=architect({"requirements": ["sub(a, b) subtracts"]}, brief(), brief("sub(a, b) subtracts")),
        planner=[plan(), plan(task(tests="tests/test_sub.py"))],
        coder=[files({"calc.py": ADD}), files({"calc.py": ADD + SUB})],
        verifier=telling("Subtract too.", "NO FINDINGS"),
    )
    with ModelServer(Team(**scripts)) as server:
        ran = forks.run("build", IDEA, "--yes", *flags(server), HIVE_FAULT=fault)
        if fault:
            assert (ran.status, api.status().state) == (-9, "DONE")
            ran = hive("resume", "--json")
    assert (ran.status, ran.json["version"], statuses(ran)) == (0, 2, ["verified"]), ran.output
    assert "def sub" in (ran.project / "calc.py").read_text()


@pytest.mark.heavy
def test_advice_and_hints_survive_a_crash_and_the_next_change(quick, forks):
    def hinting(seen):
        hinted = forks_of_another_terminal.run("resume", "--hint", "From a second terminal.")
        assert hinted.status == 0 and "has your advice" in hinted.output
        return files({"calc.py": ADD})

    scripts = adding_sub(
        architect=architect(NOTHING_NEW, brief(), brief("sub(a, b) subtracts")),
        planner=[plan(), plan(task(tests="tests/test_sub.py"))],
        coder=[hinting, files({"calc.py": ADD + SUB})],
    )
    with Forks() as forks_of_another_terminal, ModelServer(Team(**scripts)) as server:
        assert forks.run("build", IDEA, "--yes", *flags(server), HIVE_FAULT="model.after:3").status == -9
        assert "once you run `hive resume" in hive("tell", "-", stdin="While it was down.").stdout
        assert hive("resume", "--hint", "With the resume.").status == 0
        assert hive("change", "Subtract too.", "--yes").status == 0
    texts = ("From a second terminal.", "While it was down.", "With the resume.")
    assert all(
        text in seen.text
        for seen in (*asked(server, "reviewer"), asked(server, "coder")[1])
        for text in texts
    )
    assert len(asked(server, "tester")) == 2


def test_a_command_acts_on_the_project_that_it_is_run_in_and_says_which(quick, tmp_path, monkeypatch):
    projects = [calculator(tmp_path / name) for name in ("first", "second")]
    with ModelServer([]) as server:
        ids = [build(server, "Add sub.", "--in", each, "--queue").json["build"] for each in projects]
        inner = build(server, "Add sub.", "--in", projects[1] / "tests", "--queue").json["build"]
        latest = build(server, IDEA, "--queue").json["build"]
    (tmp_path / "link").symlink_to(projects[0])
    for folder, expected, words in (
        (tmp_path / "link/tests", ids[0], f"of this project, {projects[0]}"),
        (projects[1] / "tests", inner, "of this project"),
        (tmp_path, latest, "Using the latest build"),
    ):
        monkeypatch.chdir(folder)
        for command in (["status"], ["tell", "Be brief."], ["change", "More."], ["log"], ["history"]):
            first_line = hive(*command).stderr.splitlines()[0]
            assert words in first_line and expected in first_line
        assert hive("status", "--json").json["build"] == expected


@pytest.mark.parametrize(
    ("wire", "mark"),
    [
        ("chat", "image_url"),
        *(
            pytest.param(*each, marks=pytest.mark.heavy)
            for each in (("messages", "image"), ("responses", "input_image"))
        ),
    ],
)
def test_every_role_sees_an_image_even_after_a_resume(quick, tmp_path, hermes_home, wire, mark):
    (picture := tmp_path / "Mock-up.JPG").write_bytes(PNG)
    configure(hermes_home, model={"images": True, "wire": wire})
    with ModelServer(Team()) as server:
        configure(hermes_home, model={"model": "scripted", "base_url": server.url, "provider": "custom"})
        assert hive("build", IDEA, "--image", picture).status == 3
        picture.unlink()
        ran = hive("resume", "--answer", "yes", "--json")
    assert ran.status == 0 and {seen.wire for seen in server.requests} == {wire}
    encoded = base64.b64encode(PNG).decode()
    for seen in server.requests:
        [part] = (
            each
            for turn in seen.turns
            if isinstance(turn["content"], list)
            for each in turn["content"]
            if each["type"] == mark
        )
        assert encoded in str(part) and "image/png" in str(part)
    assert encoded not in str(ran.events("model")) and encoded in hive("report", "-o", "-").stdout


@pytest.mark.parametrize(
    ("content", "model", "words"),
    [
        (PNG, "deepseek-v4-pro", "is not known to take images"),
        (b"<svg/>", "gpt-6", "not a PNG, JPEG, GIF or WebP"),
        (PNG + bytes(3_750_000), "gpt-6", "Scale it down"),
        (None, "gpt-6", "Check the path"),
    ],
    ids=["blind", "svg", "large", "missing"],
)
def test_an_image_that_cannot_be_shown_is_refused_before_any_call(quick, tmp_path, content, model, words):
    if content:
        (tmp_path / "a.png").write_bytes(content)
    with ModelServer([]) as server:
        ran = hive(
            "build", IDEA, "--image", tmp_path / "a.png", "--model", model, "--base-url", server.url, "--json"
        )
    assert (ran.status, ran.json["build"]) == (2, None) and words in ran.stderr
