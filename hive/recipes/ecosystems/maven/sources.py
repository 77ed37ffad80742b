"""The test classes in Java sources. Surefire cannot list tests without running them, so they are read from here."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from hive.recipes.ecosystems.maven.poms import modules, test_roots
from hive.recipes.folders import Folder

_ANNOTATION = r"@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Theory)\b"
TEST_PATTERN = rf"^[ \t]*(?:{_ANNOTATION}(?s:.*?)\bvoid\s+(\w+)\s*\(|public\s+void\s+(test\w*)\s*\(\s*\))"
_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|""".*?"""|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'', re.DOTALL)
_CLASS = re.compile(
    r"\b(class|interface|enum|record)\s+(\w+)(?:\s*<.*?>)?(?:\s+extends\s+([\w.]+))?", re.DOTALL
)
_METHOD = re.compile(r"(\w+)\s*\(\)[\w\s.,]*$")


@dataclass
class JavaClass:
    name: str  # within its file, as Outer$Inner
    parent: str
    is_abstract: bool
    is_nested_test: bool
    end: int = 0  # where its closing brace is
    annotated: list[str] = field(default_factory=list)
    by_name: list[str] = field(default_factory=list)  # tests only under JUnit 3


def classes(text: str) -> list[JavaClass]:
    code = _NOT_CODE.sub(lambda found: " " * len(found[0]), text)
    found: list[JavaClass] = []
    around: list[JavaClass | None] = []  # None for any other block
    head, start, parentheses = "", 0, 0  # the declaration so far, without what is in its parentheses
    for mark in re.finditer(r"[{}();]", code):
        head += "" if parentheses else code[start : mark.start()]
        start, owner = mark.end(), around[-1] if around else None
        parentheses += {"(": 1, ")": -1}.get(mark[0], 0)
        if parentheses or mark[0] == ")":
            head += "" if parentheses else "()"
            continue
        if mark[0] == "{" and (owner or not around) and (kind := _CLASS.search(head)):
            name = f"{owner.name}${kind[2]}" if owner else kind[2]
            is_abstract = kind[1] != "class" or bool(re.search(r"\babstract\b", head))
            found.append(JavaClass(name, (kind[3] or "").rpartition(".")[2], is_abstract, "@Nested" in head))
            around.append(found[-1])
        elif mark[0] == "{":
            if owner and (method := _METHOD.search(head)):
                if re.search(_ANNOTATION, head):
                    owner.annotated.append(method[1])
                elif re.search(r"\bpublic\s+void\s+test", head):
                    owner.by_name.append(method[1])
            around.append(None)
        elif mark[0] == "}" and around and (closed := around.pop()):
            closed.end = mark.start()
        head = ""
    return found


class TestSources:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._read = folder, dict[str, list[JavaClass]]()
        self.poms = modules(folder)
        roots = sorted(test_roots(self.poms).items(), key=lambda each: -len(each[0]))
        self.places: dict[str, tuple[str, str]] = {}  # each file's module and class
        for path in folder.files:
            for root, module in roots if path.endswith((".java", ".kt")) else ():
                if path.startswith(f"{root}/"):
                    self.places[path] = module, path[len(root) + 1 :].rpartition(".")[0].replace("/", ".")
                    break
        self.files = {place: path for path, place in self.places.items()}

    def read_all(self) -> None:
        """In one call of git, rather than one for each file."""
        self._read |= {path: classes(text) for path, text in self._folder.texts(self.files.values())}

    def classes_in(self, path: str) -> list[JavaClass]:
        if path not in self._read:
            self._read[path] = classes(self._folder.text(path))
        return self._read[path]

    def tests_of(self, path: str, own: JavaClass) -> dict[str, str]:
        """A class's tests, the inherited ones too, each with the file that declares it."""
        line = list(self._ancestry(path, own))
        is_junit3 = line[-1][1].parent == "TestCase"
        return {
            test: file
            for file, each in line[::-1]
            for test in (each.by_name if is_junit3 else each.annotated)
        }

    def heirs(self, path: str) -> list[str]:
        """The files whose classes inherit tests from this one."""
        if not any(each.annotated or each.by_name for each in self.classes_in(path)):
            return []
        return self._heirs.get(path, [])

    @cached_property
    def _heirs(self) -> dict[str, list[str]]:
        self.read_all()
        found: dict[str, list[str]] = {}
        for path in self.files.values():
            ancestors = {file for each in self.classes_in(path) for file, _ in self._ancestry(path, each)}
            for file in ancestors - {path}:
                found.setdefault(file, []).append(path)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for (_, name), path in self.files.items():
            found.setdefault(name.rpartition(".")[2], []).append(path)
        return found

    def _ancestry(self, path: str, own: JavaClass) -> Iterator[tuple[str, JavaClass]]:
        """Of several classes with the parent's name, the nearest is taken."""
        seen: list[JavaClass] = []
        while not any(own is each for each in seen):
            yield path, own
            seen.append(own)
            named = self._by_name.get(own.parent, [])
            nearest = max(named, key=lambda each: len(posixpath.commonprefix([each, path])), default=path)
            parents = (
                (file, each)
                for file in (path, nearest)
                for each in self.classes_in(file)
                if each.name.rpartition("$")[2] == own.parent
            )
            path, own = next(parents, (path, own))
