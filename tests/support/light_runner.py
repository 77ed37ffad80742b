"""Stands in for pytest where a test is not about pytest: it starts in a twentieth of the time.

It runs plain test functions, and words their failures as pytest does. A tree with anything more, such as
a fixture, a mark or a conftest.py, is handed to pytest itself. $TERSE leaves the compared values out.
"""

# Importing pathlib, or ast instead of _ast, would double its time.
# ruff: noqa: PTH100, PTH109, PTH118, PTH119, PTH120, PTH123
import _ast
import os
import sys

SIGNS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">="}
SIGNS |= {"Is": "is", "IsNot": "is not", "In": "in", "NotIn": "not in"}
NEEDS_PYTEST = ("pytest", "unittest", "class Test", "async def", "def setup", "def teardown")
ESCAPES = {ord("&"): "&amp;", ord("<"): "&lt;", ord('"'): "&quot;"}
ESCAPES |= {code: f"#x{code:02X}" for code in range(32) if chr(code) not in "\t\n\r"}


def python_files():
    for folder, folders, names in os.walk("."):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        yield from (os.path.join(folder, name)[2:] for name in sorted(names) if name.endswith(".py"))


def is_test_file(path):
    return os.path.basename(path).startswith("test_") or path.endswith("_test.py")


def read(path):
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def is_plain(text):
    heads = (line for line in text.splitlines() if line.startswith("def test"))
    return all("()" in head for head in heads) and not any(words in text for words in NEEDS_PYTEST)


def explain_comparisons(node):
    """Turn `assert a == b` into `assert (_1 := a) == (_2 := b), f"assert {_1!r} == {_2!r}"`."""
    for child in getattr(node, "body", ()):
        explain_comparisons(child)
    if not (isinstance(node, _ast.Assert) and isinstance(node.test, _ast.Compare)):
        return
    if node.msg or len(node.test.ops) > 1:
        return
    sign = SIGNS[type(node.test.ops[0]).__name__]
    model = "\n" * (node.lineno - 1) + f"assert (_1 := 0) == (_2 := 0), f'assert {{_1!r}} {sign} {{_2!r}}'"
    [new] = compile(model, "", "exec", _ast.PyCF_ONLY_AST).body
    new.test.left.value, new.test.comparators[0].value = node.test.left, node.test.comparators[0]
    new.test.ops = node.test.ops
    node.test, node.msg = new.test, new.msg


def describe(error):
    lines, step = [], error.__traceback__.tb_next
    while step:
        code = step.tb_frame.f_code
        if not (path := os.path.relpath(code.co_filename)).startswith(("..", "<")):
            source = "".join(read(path).splitlines()[step.tb_lineno - 1 : step.tb_lineno]).strip()
            lines += [f"{path}:{step.tb_lineno}: in {code.co_name}", f"    {source}"]
        step = step.tb_next
    is_bare = repr(error).startswith("AssertionError('assert ")
    words = str(error) if is_bare else f"{type(error).__name__}: {error}"
    return "\n".join([*lines, f"E   {words}"])


def cases(path):
    """Each test's class name, its name, and how it failed. A file that does not load has no class name."""
    module = path[:-3].replace("/", ".")
    names = {"__name__": module, "__file__": os.path.abspath(path)}
    sys.path.insert(0, os.path.dirname(names["__file__"]))
    try:
        tree = compile(read(path), path, "exec", _ast.PyCF_ONLY_AST)
        if not os.environ.get("TERSE"):
            explain_comparisons(tree)
        exec(compile(tree, names["__file__"], "exec"), names)
    except Exception as error:
        yield "", module, describe(error)
        return
    for name in [name for name in names if name.startswith("test") and callable(names[name])]:
        try:
            names[name]()
        except (Exception, SystemExit) as error:
            yield module, name, describe(error)
        else:
            yield module, name, ""


def main(report, chosen):
    found = list(python_files())
    paths = chosen or list(filter(is_test_file, found))
    if any(path.endswith("conftest.py") for path in found) or not all(is_plain(read(path)) for path in paths):
        options = "-m pytest -q --tb=short --continue-on-collection-errors --rootdir=. -p no:cacheprovider"
        os.execv(sys.executable, [sys.executable, "-B", *options.split(), f"--junitxml={report}", *chosen])
    sys.path[:1] = [os.getcwd(), os.path.abspath("src")]
    results, elements = [case for path in paths for case in cases(path)], ""
    for group, name, failure in results:
        mark = f"<failure>{failure.translate(ESCAPES)}</failure>" if failure else ""
        elements += f'<testcase classname="{group}" name="{name}">{mark}</testcase>'
    with open(report, "w", encoding="utf-8") as file:
        file.write(f"<testsuite>{elements}</testsuite>")
    return any(failure for *_, failure in results)


if __name__ == "__main__":
    sys.exit(main(os.environ["REPORT"], sys.argv[1:]))
