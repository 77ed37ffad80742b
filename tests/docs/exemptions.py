"""The examples that tests/docs does not run, and why. Each pattern is searched for in "PAGE: TEXT"."""

import re

NOT_RUN = {
    # These `hive` commands are still parsed.
    r"(integrations|SKILL)\.md: hive (build --detach|status|resume) ": "is detached; tests/upkeep/test_hermes.py",
    r": hive start": "leaves a daemon running; tests/daemon",
    r": hive .*--engine claude": "needs that coding CLI; tests/engines",
    r": hive .*--thorough": "runs the tests once for each mutant; tests/stacks/test_thorough.py",
    r"recipes\.md: hive build .*--env": "needs a project with such a variable; tests/recipes/test_gates.py",
    r": hive (.*--(issue|pr) |revise)": "needs a forge; tests/forges",
    r"(steering|SKILL)\.md: hive (tell|.*--image) ": "needs a running build, or a picture; tests/builds/test_steering.py",
    r"steering\.md: hive resume ": "this reader approves a plan at once; tests/builds/test_steering.py",
    r"remote\.md: hive ": "needs a server; tests/remote",
    r": HIVE_FAULT=": "kills the process; tests/durability",
    # These are not checked here at all.
    r": uv tool install ": "installs from a registry",
    r": (export '?\w+_API_KEY=|hermes$)": "needs a key, or Hermes",
    r"sandbox\.md: (sudo |printf |--security-opt )": "changes the machine's or the container's own settings",
    r"architecture\.md: flowchart ": "is a picture",
    r": bash \.ci/run": "runs these tests",
    r"integrations\.md: (openssl |for name in |do$|done$)": "makes certificates with a program that tests may not have",
    r"figures\.md: import asyncio, time": "downloads the embedded model",
    r"remote\.md: from hive\.remote ": "needs a server; tests/remote/test_client.py runs it against one",
    r"agents\.md: (?!\{)": "tests/runtime/test_examples.py runs these, and checks their results",
}


def exemption(example):
    """The pattern that excuses it, if any."""
    return next((each for each in NOT_RUN if re.search(each, f"{example.page}: {example.text}")), None)
