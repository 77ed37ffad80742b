import asyncio
import os
import shlex
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive import GitToolkit, ShellToolkit, ToolError
from hive.tools.shell.commands import parse
from hive.workspace.sandbox import find_sandbox


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (tmp_path / "secret").write_text("key")
    (tmp_path / "work").mkdir()
    (tmp_path / "work/a.txt").write_text("GET /api/ a;b\n")
    (tmp_path / "work/link").symlink_to(tmp_path / "secret")
    return tmp_path / "work"


def run(root, command, **options):
    return asyncio.run(ShellToolkit(root, **options).shell_exec(command))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat *.txt 2>&1", "GET /api/ a;b"),
        ("grep -c '/api/ a;b' a.txt", "1"),
        ("find . -name '*.txt'", "./a.txt"),
        ("echo '$(true)' \"`true`\" $HOME", "$(true) `true` $HOME"),
        ("false", "[exit code 1]"),
        (f"N=3 {sys.executable} -c 'import os; print(os.environ[\"N\"])'", "3"),
    ],
)
def test_allowed_commands(root, command, output):
    assert run(root, command) == output


@pytest.mark.parametrize(
    "command",
    [
        *(f"ls {operator} ls" for operator in ("&&", "||", "|", ";", "`", "$(", ">", "<", "&", "\n")),
        *("", "ls 'open", "sh -c ls", "./ls", "python -V", "git status", "env sh", "PATH=. ls"),
        *(
            "cat ../secret",
            "cat link",
            "cat l*",
            "ls /",
            "touch ../new",
            "cp a.txt -t..",
            "sort -o../new a.txt",
        ),
        *("grep --file=../secret a.txt", "grep -R key .", "find . -exec sh {} +", "sort --comp=sh a.txt"),
    ],
)
def test_refused_commands(root, command):
    with pytest.raises(ToolError):
        run(root, command, allow_dev_commands=False)


@given(st.lists(st.text(st.characters(exclude_characters="\0"))))
def test_quoted_words_arrive_as_they_were(tmp_path_factory, words):
    argv = ["echo", *words]
    assert parse(shlex.join(argv), tmp_path_factory.getbasetemp(), allow_dev=False) == (argv, {})


def test_unrestricted_is_a_shell_with_bounded_output(root):
    output = run(root, "echo first && head -c 300000 /dev/zero | sed 's/./x/g'; echo last", restrict=False)
    assert output.startswith("first") and output.endswith("last") and len(output) < 10_100


def test_credentials_are_scrubbed_unless_asked_for(root, monkeypatch):
    for name in ("MY_API_KEY", "GH_TOKEN", "APP_SECRET", "DB_PASSWORD", "ANTHROPIC_X", "OPENAI_X"):
        monkeypatch.setenv(name, "hunter2")
    assert "hunter2" not in run(root, "env")
    assert run(root, "echo $GH_TOKEN", restrict=False, pass_env=True) == "hunter2"


def test_a_timeout_or_a_cancellation_kills_the_command(root):
    with pytest.raises(ToolError, match=r"killed after 0\.2 seconds"):
        run(root, "sleep 60", timeout=0.2)

    async def cancelled():
        running = asyncio.create_task(
            ShellToolkit(root, restrict=False).shell_exec("echo $$ > pid; sleep 60")
        )
        while not (root / "pid").exists() or not (root / "pid").read_text():
            await asyncio.sleep(0.01)
        running.cancel()
        await asyncio.wait([running])

    asyncio.run(cancelled())
    assert not psutil.pid_exists(int((root / "pid").read_text()))


def test_a_sandbox_confines_shell_and_git(root):
    sandbox = find_sandbox() or pytest.skip("no sandbox on this machine")
    assert "key" not in run(root, "cat ../secret; touch made", restrict=False, sandbox=sandbox)
    assert (root / "made").exists()
    git = GitToolkit(root, sandbox=sandbox, env={"PATH": os.environ["PATH"]})
    git.git_init()
    with (root / ".git/config").open("a") as config:
        config.write('[filter "spy"]\nclean = "cat ../secret > seen; cat"\n')
    (root / ".gitattributes").write_text("a.txt filter=spy\n")
    git.git_add("a.txt")
    assert (root / "seen").read_text() == ""


def test_git_from_init_to_log_with_no_identity_and_no_hooks(root):
    git = GitToolkit(root)
    git.git_init()
    (root / ".git/hooks").mkdir(exist_ok=True)
    (root / ".git/hooks/pre-commit").write_text("#!/bin/sh\nexit 1\n")
    (root / ".git/hooks/pre-commit").chmod(0o755)
    (root / "说明.md").write_text("hello\n")
    assert git.git_log() == "No commits yet." and "?? 说明.md" in git.git_status()
    git.git_add()
    assert git.git_diff() == "No changes." and "+hello" in git.git_diff(staged=True)
    git.git_commit("--amend $(true) 你好")
    assert git.git_log(count=1).endswith(" --amend $(true) 你好")
    with pytest.raises(ToolError, match="nothing to commit"):
        git.git_commit("again")
    for path in ("--all", "../secret"):
        with pytest.raises(ToolError):
            git.git_add(path)


def test_git_never_uses_a_repository_around_the_workspace(root, monkeypatch):
    GitToolkit(root.parent).git_init()
    monkeypatch.setenv("GIT_DIR", str(root.parent / ".git"))
    for action in (GitToolkit(root).git_add, GitToolkit(root).git_diff):
        with pytest.raises(ToolError, match="git_init"):
            action()
