"""Take a feature out of a real project, ask HIVE for it back, and judge with the project's withheld tests.

python benchmarks/repositories.py NAME UNPACKED_SDIST -- --model NAME --base-url URL
"""

import ast
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

# name -> (the request, {file: patterns or `def NAME`s to cut, or None to delete it}, the tests that judge)
TRIES = {
    "jinja2": (
        "Add a `unique` filter that yields the items of an iterable without duplicates, in the order of their "
        "first occurrence. Its arguments are case_sensitive=False and attribute=None, with the meaning that they "
        "have for `min` and `max`. It must also work in async environments, on async iterables.",
        {
            "src/jinja2/filters.py": [
                r"def sync_do_unique",
                r"def do_unique",
                r' *"unique": .*\n',
            ],
            "tests/test_filters.py": [r"def test_unique\w*"],
            "tests/test_async_filters.py": [r"def test_unique\w*"],
        },
        "unique",
    ),
    "pygments": (
        "Make guess_lexer honour vim modelines before it analyses the text. Add a module pygments.modeline with "
        "get_filetype_from_buffer(buf, max_lines=5), which returns the file type that a modeline in the first or "
        "last max_lines lines names, or None. A modeline starts with vi, vim or ex, an optional version such as "
        "=8, and a colon; among its options, ft=, filetype=, syn= or syntax= gives the type. If no lexer has that "
        "name, guessing goes on as before.",
        {
            "pygments/modeline.py": None,
            "pygments/lexers/__init__.py": [
                r"from pygments\.modeline .*\n",
                r"    # try to get a vim modeline first\n(?:.*\n)+?(?=    best_lexer)",
            ],
            "tests/test_modeline.py": None,
        },
        "modeline",
    ),
    "sqlparse": (
        "Add two options to sqlparse.format. truncate_strings=N cuts the content of each single-quoted string "
        "literal that is longer than N characters down to N, and appends truncate_char (default '[...]') inside "
        "the quotes. Identifiers are never cut. A value that is not an integer above 1 raises SQLParseError.",
        {
            "sqlparse/filters/tokens.py": [r"def TruncateStringFilter"],
            "sqlparse/filters/__init__.py": [r".*TruncateStringFilter.*\n"],
            "sqlparse/formatter.py": [
                r"    truncate_strings = options.*\n(?:.+\n)+\n",
                r"    if options.get\('truncate_strings'\):\n(?:.+\n)+\n",
            ],
            "tests/test_format.py": [r"def test_truncate_strings\w*"],
        },
        "truncate_strings",
    ),
}


def git(folder, *arguments):
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def cut(text, pattern):
    if not pattern.startswith("def "):
        return re.sub(pattern, "", text)
    lines = text.splitlines(keepends=True)
    for node in ast.walk(ast.parse(text)):
        if hasattr(node, "decorator_list") and re.fullmatch(pattern[4:], node.name):
            first = min(part.lineno for part in (node, *node.decorator_list)) - 1
            lines[first : node.end_lineno] = [""] * (node.end_lineno - first)
    return "".join(lines)


def remove_feature(project, cuts):
    for name, patterns in cuts.items():
        if patterns is None:
            (project / name).unlink()
            continue
        text = (project / name).read_text()
        for pattern in patterns:
            before, text = text, cut(text, pattern)
            if text == before:
                sys.exit(f"{name} has changed since this benchmark was written: {pattern}")
        (project / name).write_text(text)


def withheld_tests(project, sdist, cuts, keyword, work):
    """Pytest's last line for the withheld tests, on a copy of the project as it stands."""
    copy = shutil.copytree(project, Path(tempfile.mkdtemp(dir=work)) / "project")
    tests = [name for name in cuts if name.startswith("tests/")]
    for name in tests:
        shutil.copy(sdist / name, copy / name)
    command = [find_uv_bin(), "run", "-q", "--no-project", "--with", "pytest,trio,markupsafe", "--"]
    command += ["python", "-m", "pytest", "-q", "-o", "pythonpath=. src", "-k", keyword, *tests]
    return subprocess.run(command, cwd=copy, capture_output=True, text=True).stdout.strip().splitlines()[-1]


def main():
    name, sdist, flags = sys.argv[1], Path(sys.argv[2]).resolve(), sys.argv[4:]
    request, cuts, keyword = TRIES[name]
    work = Path(tempfile.mkdtemp(prefix=f"hive-{name}-"))
    project = shutil.copytree(sdist, work / name)
    remove_feature(project, cuts)
    for arguments in (["init"], ["add", "--all", "--force"], ["commit", "-m", "Start"]):
        git(project, *arguments)
    lines = sum(path.read_bytes().count(b"\n") for path in project.rglob("*.py"))
    print(f"{sdist.name}, {lines} lines of Python, in {project}")
    print("without the feature:", withheld_tests(project, sdist, cuts, keyword, work), flush=True)

    command = [sys.executable, "-m", "hive", "build", request, "--in", project, "--yes", "--json", *flags]
    outcome = json.loads(subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout)
    print(f"{outcome['state']}, {outcome['tokens']} tokens, {outcome['tests_passed']} tests pass")
    if outcome["state"] == "DONE":
        git(project, "checkout", outcome["branch"])
        print("with HIVE's branch:", withheld_tests(project, sdist, cuts, keyword, work))


if __name__ == "__main__":
    main()
