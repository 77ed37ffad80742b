"""What the tests of forges share."""

from tests.support.repositories import SUB, subtraction
from tests.support.team import ADD, brief, files, flags, git, hive, plan, task

MUL = "\n\ndef mul(a, b):\n    return a * b\n"
TEST_MUL = "from calc import mul\n\n\ndef test_mul():\n    assert mul(5, 3) == 15\n"


def from_issue(server, issue, *arguments):
    return hive("build", "--issue", issue, "--yes", *flags(server), *arguments)


def reviser(**scripts):
    """It adds `sub`, and `mul` once feedback asks for it."""
    first = subtraction()
    later = {
        "architect": brief("mul(a, b) multiplies"),
        "planner": plan(task(tests="tests/test_mul.py")),
        "tester": files({"tests/test_mul.py": TEST_MUL}),
        "coder": files({"calc.py": ADD + SUB + MUL}),
    }
    second = subtraction(**later | scripts)
    return lambda seen: (second if "is now pull request" in seen.text else first)(seen)


def branches(forge):
    lines = git(forge.clone, "ls-remote", "--heads", forge.push_url).splitlines()
    return {line.split()[1].removeprefix("refs/heads/"): line.split()[0] for line in lines}


def push_files(forge, branch, contents, start=None):
    """As a colleague would, from a clone of their own."""
    folder = forge.clone.with_name("colleague")
    if not folder.exists():
        git(forge.clone, "clone", "-q", forge.push_url, folder)
    git(folder, "fetch", "-q", "origin")
    git(folder, "checkout", "-q", "--detach", f"origin/{start or branch}")
    for path, text in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Work of a colleague")
    git(folder, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
    return git(folder, "rev-parse", "HEAD")


def stored_text(ran):
    return b"".join(path.read_bytes() for path in ran.workspace.rglob("*") if path.is_file()).decode(
        "latin-1"
    )
