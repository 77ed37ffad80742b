"""Reading a project's pom.xml files, and adding a dependency to one as text, which keeps its layout."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hive.recipes.folders import Folder

_TAG = re.compile(r"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<(/?)([\w.:-]+)[^>]*?(/?)>", re.DOTALL)


@lru_cache(maxsize=512)
def parsed(text: str) -> Element:
    """Without namespaces. One that does not parse reads as empty."""
    try:
        # Maven knows HTML's entities, which developers' names often use.
        root = ElementTree.fromstring(re.sub(r"&(?!amp;|lt;|gt;|quot;|apos;|#)\w+;", "", text.lstrip()))
    except (ElementTree.ParseError, ValueError):
        return Element("project")
    for element in root.iter():
        element.tag, element.text = element.tag.rpartition("}")[2], (element.text or "").strip()
    return root


def modules(folder: Folder) -> dict[str, Element]:
    """Each pom of the build by its folder, "." first. Those of a profile are among them."""
    found, pending = dict[str, Element](), ["."]
    while pending:
        place = pending.pop(0)
        if place not in found and not place.startswith("..") and f"{place}/pom.xml" in folder:
            found[place] = pom = parsed(folder.text(f"{place}/pom.xml"))
            names = texts(pom, "modules/module") + texts(pom, "profiles/profile/modules/module")
            pending += [posixpath.normpath(f"{place}/{name.removesuffix('pom.xml')}") for name in names]
    return found


def lineage(module: str, poms: dict[str, Element]) -> list[Element]:
    """The module's pom, then those in the folders above it, which as a rule are its parents."""
    above = (place for place in poms if place == "." or f"{module}/".startswith(f"{place}/"))
    return [poms[place] for place in sorted(above, key=lambda place: (place == ".", -len(place)))]


def test_roots(poms: dict[str, Element]) -> dict[str, str]:
    """Each folder of test sources, with its module."""
    roots: dict[str, str] = {}
    for module in poms:
        line = lineage(module, poms)
        given = [text for pom in line for text in texts(pom, "build/testSourceDirectory")]
        own = [re.sub(r"\$\{(project\.)?basedir\}", ".", resolved(text, *line)) for text in given[:1]]
        for root in (*own, "src/test/java", "src/test/kotlin"):
            roots.setdefault(posixpath.normpath(f"{module}/{root}"), module)
    return roots


def texts(element: Element, path: str) -> list[str]:
    return [each.text for each in element.iterfind(path) if each.text]


def plugins(pom: Element, artifact: str, where: str = ".//plugin") -> list[Element]:
    return [each for each in pom.iterfind(where) if each.findtext("artifactId") == artifact]


def resolved(text: str, *poms: Element) -> str:
    """With the properties that these poms define."""
    known = {each.tag: each.text or "" for pom in poms[::-1] for each in pom.iterfind("properties/*")}
    for _ in range(3):
        text = re.sub(r"\$\{(.+?)\}", lambda found: known.get(found[1], found[0]), text)
    return text


def with_dependency(text: str, entry: str, *, dev: bool) -> str:
    """One that is declared already keeps its place and its scope, and takes the version if one is given."""
    group, artifact, version = (*entry.split(":"), "")[:3]
    spans = list(_elements(text))
    for path, start, end in spans:
        old = parsed(f"{text[start:end]}</dependency>") if path == "project/dependencies/dependency" else None
        if old is not None and (old.findtext("groupId"), old.findtext("artifactId")) == (group, artifact):
            new = re.sub(r"(?<=<version>)[^<]*", version, text[start:end], count=1)
            return text[:start] + new + text[end:] if version else text
    ends = {path: end for path, _, end in spans}
    if "project" not in ends:
        raise ValueError("pom.xml does not parse.")
    indent = found[1] if (found := re.search(r"^([ \t]+)<modelVersion", text, re.MULTILINE)) else "  "
    fields = {"groupId": group, "artifactId": artifact, "version": version, "scope": "test" if dev else ""}
    inner = [f"{indent}<{name}>{value}</{name}>" for name, value in fields.items() if value]
    lines = [indent + line for line in ("<dependency>", *inner, "</dependency>")]
    if "project/dependencies" not in ends:
        if empty := next((each for each in spans if each[0] == "project/dependencies/"), None):
            return with_dependency(text[: empty[1]] + text[empty[2] :], entry, dev=dev)
        lines = ["<dependencies>", *lines, "</dependencies>"]
    before = text[: ends.get("project/dependencies", ends["project"])].rstrip()
    newline = "\r\n" if "\r\n" in text else "\n"
    return before + "".join(newline + indent + line for line in lines) + text[len(before) :]


def _elements(text: str) -> Iterator[tuple[str, int, int]]:
    """Each element's path, where it starts and where its closing tag does. An empty one's path ends in "/"."""
    opened: list[tuple[str, int]] = []
    for tag in _TAG.finditer(text):
        path = "/".join(name for name, _ in opened)
        if tag[3]:
            yield f"{path}/{tag[2]}/", tag.start(), tag.end()
        elif tag[1] and opened:
            yield path, opened.pop()[1], tag.start()
        elif tag[2]:
            opened.append((tag[2], tag.start()))
