"""Small repositories for builds with --in, and a scripted team that adds `sub` to one."""

from tests.support.team import ADD, Team, brief, files, git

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
        (folder / path).write_bytes(text.encode())
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    return folder
