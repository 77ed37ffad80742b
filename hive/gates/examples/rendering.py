"""The user's `>>>` examples as a pytest file, which is also delivered with the project."""

import ast
import builtins
import sys
import textwrap
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from hive.gates.examples.reading import Example, UserChecks
from hive.gates.static.python import defined_names, free_names, parse
from hive.recipes.manifests import module_name
from hive.recipes.recipe import Recipe
from hive.workspace.trees import Tree

# No role writes this file, so none could mend what the project's linters find in it.
_EXEMPT = "# flake8: noqa\n# mypy: ignore-errors\n# isort: skip_file\n# fmt: off\n"
_HEADER = '''\
"""The examples that came with the request."""

import ast
import contextlib
import io
import math


def same(got, want):
    if isinstance(got, float) and type(want) in (int, float):
        return math.isclose(got, want, rel_tol=1e-9, abs_tol=1e-12)
    if isinstance(got, list | tuple) and type(got) is type(want):
        return len(got) == len(want) and all(map(same, got, want))
    return got == want and isinstance(got, bool) == isinstance(want, bool)


def shows(example, want):
    """Compare what the example shows at a Python prompt with what the request said it shows."""
    __tracebackhide__ = True
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            value = example()
    except Exception as error:
        raised = want.splitlines()[-1].split(":")[0].split(".")[-1].strip()
        if raised not in [kind.__name__ for kind in type(error).__mro__]:
            raise
        return
    shown = repr(value) if value is not None or not printed.getvalue() else printed.getvalue()
    try:
        matches = same(ast.literal_eval(shown.strip()), ast.literal_eval(want))
    except (ValueError, SyntaxError):
        matches = want.split() in (shown.split(), (printed.getvalue() + shown).split())
    if not matches:
        raise AssertionError(f"expected {want}, got {shown}")
'''


@dataclass(frozen=True)
class ExampleTest:
    name: str
    label: str
    text: str
    files: frozenset[str]  # the project's files that it calls; empty while it finds none


def with_examples(
    recipe: Recipe, tree: Tree, checks: UserChecks, origin: Tree, planned: Collection[str] = ()
) -> tuple[Tree, list[ExampleTest]]:
    if not (checks.path and checks.python):
        return tree, []
    part = recipe.part_for([checks.path])
    changed, to_come = (
        [part.local(path) for path in paths if part.holds(path)]
        for paths in (tree.changes_since(origin), planned)
    )
    tests = example_tests(
        checks.python,
        tree.subtree(part.folder),
        lambda path: part.is_test(part.rooted(path)),
        changed,
        to_come,
    )
    text = ("" if recipe.is_stack else _EXEMPT) + render(tests)
    if "TestCase" in part.canary:
        methods = "".join(f"\n    def {test.name}(self):\n        {test.name}()\n" for test in tests)
        text = text.replace("import math\n", "import math\nimport unittest\n", 1)
        text += f"\n\nclass Examples(unittest.TestCase):{methods}"
    rooted = [replace(test, files=frozenset(map(part.rooted, test.files))) for test in tests]
    return (tree.with_files({checks.path: text}) if tests else tree), rooted


def example_tests(
    examples: Iterable[Example],
    tree: Tree,
    is_test: Callable[[str], bool],
    preferred: Collection[str] = (),
    planned: Collection[str] = (),
) -> list[ExampleTest]:
    """One test an example. Where examples build on each other, each replays those before it."""
    examples = list(examples)
    imports = [example for example in examples if example.source.startswith(("import ", "from "))]
    stateful = any(not example.proves and example not in imports for example in examples)
    names = free_names(parse("\n".join(map(_statement, examples))) or ast.Module([], []))
    homes = find_homes(names, tree, is_test, preferred)
    modules = {module_name(path): path for path in (*planned, *tree.entries) if path.endswith(".py")}
    tests: list[ExampleTest] = []
    for position, example in enumerate(examples):
        if not example.proves:
            continue
        steps = [step for step in examples[:position] if stateful or step in imports]
        body = "\n".join(map(_statement, [*steps, example]))
        module = parse(body) or ast.Module([], [])
        used = sorted(free_names(module))
        lines = [f"from {module_name(homes[name])} import {name}" for name in used if name in homes]
        missing = [name for name in used if name not in homes and name not in ("shows", *dir(builtins))]
        lines += [f"import {name}" for name in missing if name in modules or name in sys.stdlib_module_names]
        imported = [getattr(node, "module", None) or getattr(node, "name", "") for node in ast.walk(module)]
        files = {homes.get(name) or modules.get(name, "") for name in (*used, *imported)} - {""}
        name = f"test_example_{len(tests) + 1}"
        text = f"def {name}():\n" + textwrap.indent("\n".join([*lines, "", body]).strip(), "    ")
        label = ">>> " + example.source.replace("\n", "\n... ")
        label += f" ({len(tests) + 1})" if any(test.label == label for test in tests) else ""
        tests.append(ExampleTest(name, label, text, frozenset(files)))
    return tests


def render(tests: Iterable[ExampleTest]) -> str:
    return "\n\n\n".join([_HEADER.rstrip(), *(test.text for test in tests)]) + "\n"


def _statement(example: Example) -> str:
    *setup, last = (parse(example.source) or ast.Module([], [])).body or [ast.Pass()]
    lines = [ast.unparse(node) for node in setup]
    if isinstance(last, ast.Expr) and example.proves:
        lines.append(f"shows(lambda: {ast.unparse(last.value)}, {example.want or 'True'!r})")
    elif not (isinstance(last, ast.ImportFrom) and last.names[0].name == "*"):
        lines.append(ast.unparse(last))
    return "\n".join(lines)


def find_homes(
    names: set[str], tree: Tree, is_test: Callable[[str], bool], preferred: Collection[str]
) -> dict[str, str]:
    """The file that defines each name."""
    sources = [
        path
        for path in tree.entries
        if path.endswith(".py")
        and not is_test(path)
        and all(map(str.isidentifier, module_name(path).split(".")))
    ]
    homes: dict[str, str] = {}
    wanted = names - {"shows"}
    for path, text in tree.texts(
        sorted(sources, key=lambda path: (path not in preferred, path.count("/"), path))
    ):
        if any(name in text for name in wanted - homes.keys()) and (module := parse(text)):
            # An old project's own `len` or `list` must not shadow the one that the user meant.
            found = defined_names(module) & wanted - (set() if path in preferred else set(dir(builtins)))
            homes = dict.fromkeys(found, path) | homes
    return homes
