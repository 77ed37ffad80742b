import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hive.repo.symbols import symbols_of

SAMPLES = {
    "a.py": (
        "LIMIT = 3  # why\n@cache\nclass A:\n    size: int\n    # Runs.\n    @staticmethod\n"
        "    async def run():\n        local = 1\n",
        "constant LIMIT 1-1, class A 2-8, variable A.size 4-4, method A.run 5-8",
    ),
    "a.jsx": (
        "const fs = require('fs')\n/** Doc. */\nexport const View = () =>\n  <p/>\nconst max = 1\n"
        "A.prototype.go = function () { const x = 1 }\nclass B { #p = () => 1 }\nexport default () => 1\n",
        "function View 2-4, constant max 5-5, function A.go 6-6, class B 7-7, method B.#p 7-7, function default 8-8",
    ),
    "a.ts": (
        "export abstract class A<T> {\n  @log()\n  private get(): T { }\n  abstract put(): void\n}\n"
        "interface I { m(): void }\ntype U = 1\nenum E { X }\n",
        "class A 1-5, method A.get 2-3, method A.put 4-4, interface I 6-6, method I.m 6-6, type U 7-7, enum E 8-8",
    ),
    "a.tsx": ("const App = (p: P) => <b>{p.x}</b>\n", "function App 1-1"),
    "a.go": (
        "package p\n// Doc.\ntype S[T any] struct{}\nconst (\n\tOne = 1\n\tTwo, Three = 2, 3\n)\n"
        "// Runs.\nfunc (s *S[T]) Run() {\n\tvar x int\n}\n",
        "struct S 2-3, constant One 5-5, constant Two 6-6, constant Three 6-6, method S.Run 8-11",
    ),
    "a.rs": (
        "/// Doc.\n#[derive(Debug)]\npub struct S;\nimpl<'a, T> Show for &'a m::S<T> {\n    /// Shows.\n"
        "    fn show(&self) {}\n}\nconst N: u8 = 1;\n",
        "struct S 1-3, method S.show 5-6, constant N 8-8",
    ),
    "A.java": (
        "class A {\n  static final int MAX = 1;\n  /** Doc. */\n  @Override\n  public <T> T get() { }\n"
        "  record R(int x) {}\n}\n",
        "class A 1-7, constant A.MAX 2-2, method A.get 3-5, class A.R 6-6",
    ),
    "a.c": ("#define N 1\n/* Doc. */\nchar *name(void) {\n}\n", "constant N 1-1, function name 2-4"),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_are_found_with_their_lines(path):
    text, expected = SAMPLES[path]
    assert ", ".join(f"{s.kind} {s.name} {s.first}-{s.last}" for s in symbols_of(path, text)) == expected


def test_the_signature_is_not_a_decorator():
    assert symbols_of("A.java", SAMPLES["A.java"][0])[2].signature == "public <T> T get() { }"


def test_a_comment_on_the_first_member_belongs_to_it():
    assert symbols_of("a.py", "class A:\n    # Runs.\n    def run(self): ...\n")[1].first == 2


def test_prose_has_no_symbols():
    assert symbols_of("notes.md", "class sizes differ\ndef f(): pass\n") == []


def test_a_broken_file_yields_what_it_can():
    names = {each.name for each in symbols_of("a.py", "def a(): pass\n\nx = = ?\n\ndef b(): pass\n")}
    assert {"a", "b"} <= names


def test_a_flood_of_stray_tokens_takes_no_time():
    assert [each.name for each in symbols_of("a.js", "function a() {}\n" + "[\n" * 30_000)] == ["a"]


@settings(max_examples=80)
@given(st.sampled_from(sorted(SAMPLES)), st.integers(0, 150), st.integers(0, 9), st.text(max_size=5))
def test_lines_stay_inside_a_damaged_file(path, at, cut, noise):
    text = SAMPLES[path][0][:at] + noise + SAMPLES[path][0][at + cut :]
    for symbol in symbols_of(path, text):
        assert 1 <= symbol.first <= symbol.line <= symbol.last <= text.count("\n") + 1
