"""Deliberate faults are sound code, and stay in the changed lines."""

import pytest

from hive.repo.sabotage import faults_in
from hive.repo.symbols import syntax_tree

SOURCES = {
    "a.py": 'def f(a, b):\n    """Doc."""\n    if a > 1:\n        raise ValueError("too big")\n'
    "    print(a)\n    return a + b\n",
    "a.js": "export function f(a, b) {\n  if (a > 1) throw new Error('too big');\n  return a + b;\n}\n"
    "const g = (a) => a * 2;\n",
    "a.ts": "export function f(a: number, b: 'x'): number {\n  if (a > 1) log('too big');\n  return a + 1;\n}\n",
    "a.go": 'package a\nfunc F(a int) (int, error) {\n\tif a > 1 {\n\t\tpanic("too big")\n\t}\n\treturn a + 1, nil\n}\n',
    "a.rs": 'pub fn f(a: i32) -> i32 {\n    if a > 1 { log("too big"); }\n    a + 1\n}\n',
    "A.java": 'class A {\n  int f(int a) {\n    if (a > 1) throw new Error("too big");\n    return a + 1;\n  }\n}\n',
}


@pytest.mark.parametrize("path", SOURCES)
def test_each_language_gets_each_cheap_kind(path):
    faults = faults_in(path, source := SOURCES[path].encode(), None, range(20))
    assert {"result", "condition", "text", "step", "operator"} <= {fault.kind for fault in faults}
    for fault in faults:
        assert fault.applied() != source and not syntax_tree(path, fault.applied()).has_error, fault.applied()


@pytest.mark.parametrize("value", [True, 0, 1.5, "", "a", b"a", [], [1], (), {}, {1: 2}])
def test_a_wrong_result_has_the_right_type(value):
    [fault] = faults_in("a.py", b"def f(v):\n    return v\n", None, [2])
    exec(fault.applied(), names := {})
    assert type(names["f"](value)) is type(value) and names["f"](value) != value


def test_only_changed_lines_are_touched_and_no_definition_is_undone():
    old = b"def f(a):\n    return a\n\n\ndef g():\n    return 1\n"
    new = old.replace(b"return a", b"return -a") + b"\n\ndef h():\n    pass\n"
    faults = faults_in("a.py", new, old, [2, 9, 10])
    assert sorted((fault.kind, fault.line) for fault in faults) == [("result", 2), ("undo", 2)]
