"""A change to a repository that takes every detour, for the soak.

The setup role mends the recipe. The user amends the plan, approves it, and later asks for more. The second look then
finds a fault, which is repaired. Each reply depends on its request alone.
"""

import json

from hive.builds.advice import add_advice, read_advice
from hive.builds.store import all_builds
from tests.support.repositories import repository
from tests.support.server import Say
from tests.support.team import PASS, brief, files, git, plan, task

REQUEST = "Add a function that subtracts."
AMENDMENT, MORE = "Call the file sub.sh.", "Multiply too."
_RUN_TESTS = """
for file in "$@"; do
  . "./$file"
  for name in $(sed -n 's/^\\(test_[a-z_0-9]*\\)().*/\\1/p' "$file"); do
    said=$("$name") && mark= || mark="<failure message='$said'/>"
    cases="$cases<testcase file='$file' classname='$file' name='$name'>$mark</testcase>"
  done
done
echo "<testsuite>$cases</testsuite>" > "$REPORT"
"""
_RECIPE = """
[[parts]]
ecosystem = "other"
test = "sh run.sh tests/*.sh"
test_some = 'sh run.sh "$@"'
list_tests = "sh run.sh tests/*.sh"
report_format = "junit"
test_files = ["tests/*.sh"]
source_files = ["*.sh"]
test_pattern = '(test_\\w+)\\(\\)'
canary = "test_{name}() { echo {name}; false; }"
"""


def _test(name, call, result):
    return f'test_{name}() {{ [ -f {call.split()[0]}.sh ] && . ./{call.split()[0]}.sh && [ "$({call})" = {result} ]; }}\n'


def _function(name, expression):
    return files({f"{name}.sh": f"{name}() {{ echo $(({expression})); }}\n"})


def make_repository(folder):
    contents = {
        "Makefile": "test:\n\tmissing-runner tests\n",
        "run.sh": _RUN_TESTS,
        "add.sh": "add() { echo $(($1 + $2)); }\n",
        "tests/add.sh": _test("add", "add 2 3", 5) + _test("zero", "add 0 0", 0),
    }
    return repository(folder, contents)


def scripted(seen):
    match seen.role, seen.task:
        case "setup", _ if not seen.tool_results:
            return Say(calls=[("shell_exec", {"command": "cat run.sh"})])
        case "setup", _:
            reply = f"```toml{_RECIPE}```"
        case "architect", _ if f"# The advice to weigh\n{MORE}" in seen.text:
            reply = {"requirements": ["mul multiplies"]}
        case "architect", _:
            reply = {"requirements": []} if "# The advice to weigh" in seen.text else brief("sub subtracts")
        case "planner", _ if "mul multiplies" in seen.text:
            reply = plan(task("T2", "mul", requirements=[2], files=["mul.sh"], tests="tests/mul.sh"))
        case "planner", _ if AMENDMENT in seen.text and not seen.tool_results:
            return Say(calls=[("file_read", {"path": "add.sh"})])
        case "tester" | "coder", _ if "# What the planner read" not in seen.text:
            reply = "GIVE UP: what the Planner read was lost."
        case "planner", _:
            reply = plan(
                task(files=["sub.sh" if AMENDMENT in seen.text else "minus.sh"], tests="tests/sub.sh")
            )
        case "tester", "T1":
            reply = files({"tests/sub.sh": _test("sub", "sub 5 3", 2)})
        case "tester", _:
            reply = files({"tests/mul.sh": _test("mul", "mul 5 3", 15)})
        case "coder", "T1":
            if len(read_advice(build := all_builds()[0])) < 2:
                add_advice(build, MORE)
            reply = _function("sub", "$1 > $2 ? $1 - $2 : 0")
        case "coder", _:
            reply = _function("mul", "$1 * $2") if seen.task == "T2" else _function("sub", "$1 - $2")
        case "verifier", _:
            reply = (
                files({"tests/edges.sh": _test("below_zero", "sub 3 5", -2)})
                + "\ntest_below_zero: it gives 0"
            )
        case "reviewer", _ if "Tests that keep failing" in seen.text:
            reply = {"rulings": [{"test": "test_below_zero", "requirement": 1, "ruling": "stands"}]}
        case _:
            reply = PASS
    return Say(json.dumps(reply) if isinstance(reply, dict) else reply)


def answer_for(build):
    """The flags of the user's next resume. They see only what is on disk, as after a real crash."""
    checkpoint, advice = build.checkpoint(), read_advice(build)
    if not checkpoint.open_proposal or checkpoint.answer or len(advice) > checkpoint.advised:
        return []
    return ["--answer", "yes" if advice else AMENDMENT]


def delivered(project):
    branches = git(project, "for-each-ref", "--format=%(refname)")
    return (
        branches,
        git(project, "ls-tree", "-r", "hive/calc"),
        git(project, "log", "--format=%B", "hive/calc"),
    )
