"""What is delivered fits the repository that it goes into."""

import subprocess

import pytest

from tests.support.repositories import (
    SUB,
    calculator,
    changed,
    delivered,
    subtraction,
)
from tests.support.server import ModelServer
from tests.support.team import (
    ADD,
    Team,
    build,
    files,
    flags,
    git,
    hive,
    plan,
    task,
)

pytestmark = pytest.mark.usefixtures("one_chance")


def test_commits_are_the_users_and_in_the_style_of_the_log(tmp_path):
    project = calculator(tmp_path)
    for arguments in (
        ["config", "user.name", "Ada"],
        ["config", "user.email", "ada@example.org"],
        ["branch", "hive/calc/wip"],
    ):
        git(project, *arguments)
    for subject in ("fix(calc): round", "docs: explain"):
        git(project, "commit", "--allow-empty", "-m", subject)
    ran = changed(
        project,
        subtraction(planner=plan(task(title="Add subtraction to the calculator, " + "and more " * 12))),
    )
    author, subject, *_, trailer = git(
        project, "log", "-1", "--format=%an %ae %cn%n%B", "hive/calc-2"
    ).splitlines()
    assert (author, trailer) == ("Ada ada@example.org Ada", "Assisted-by: HIVE")
    assert subject.startswith("feat: add subtraction to the calculator") and len(subject) <= 72
    assert delivered(ran, "tests/test_calc.py").decode().count("def test_") == 2


@pytest.mark.parametrize("depth", [1, 2])
def test_a_start_that_is_pruned_meanwhile(tmp_path, depth):
    project = calculator(tmp_path)
    for number in range(2):
        (project / f"{number}.txt").write_text(f"{number}\n")
        git(project, "add", "-A")
        git(project, "commit", "-m", "More")

    def coder(seen):
        for command in (f"reset --hard HEAD~{depth}", "reflog expire --expire=now --all", "gc --prune=now"):
            git(project, *command.split())
        return files({"calc.py": ADD + SUB})

    ran = changed(project, subtraction(coder=coder))
    assert git(project, "fsck", "--no-dangling") == ""
    if depth == 1:
        assert delivered(ran, "1.txt") == b"1\n"
    else:
        assert ran.status == 4 and "git apply --3way" in ran.stderr
        git(project, "apply", "--3way", ran.workspace / "work.patch")
        assert (project / "calc.py").read_text() == ADD + SUB


def test_no_change_is_begun_in_an_unfinished_merge():
    with ModelServer(Team()) as server:
        project = build(server).project
        for branch in ("other", "main"):
            git(project, "checkout", "-B", branch, "main")
            (project / "README.md").write_text(branch)
            git(project, "commit", "-am", branch)
        with pytest.raises(subprocess.CalledProcessError):
            git(project, "merge", "other")
        head, ran = git(project, "rev-parse", "HEAD"), hive("change", "Add sub.", "--yes", *flags(server))
    assert (ran.status, git(project, "rev-parse", "HEAD")) == (2, head) and "git merge --abort" in ran.stderr
