"""Dependencies in manifests. Any task may declare one; code merges the declarations."""

import ast
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from hive.i18n import english
from hive.recipes.folders import strings
from hive.recipes.recipe import Part
from hive.workspace.trees import Tree

Packages = Mapping[str, str | None]  # name -> requirement, or None to drop it
DEV = "dev:"  # stands before the name of one that only tests and checks need

_TEST_GROUPS = ("test", "tests", "testing")
_TEST_REQUIREMENTS = re.compile(r"(requirements[-_/]tests?|tests?[-_/]requirements)\.txt")
_DEV_REQUIREMENTS = re.compile(r"(requirements[-_/]dev|dev[-_]requirements)\.txt")
_NPM_PACKAGE = re.compile(r"((?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(?:@([\w.^~<>=*| -]+))?")
_NPM_SECTIONS = ("dependencies", "devDependencies")
_NPM_TOOL = re.compile(r"@types/.*|typescript|tsx|supertest|vitest|jest|eslint.*|prettier")
_NPM_INSTALLED = (*_NPM_SECTIONS, "optionalDependencies", "peerDependencies", "overrides", "allowScripts")


class BadManifest(ValueError):
    """The message is for the model that wrote it."""


@dataclass(frozen=True)
class ManifestFormat:
    """Reads and edits the dependencies in one kind of manifest file."""

    name_of: Callable[[str], str]
    split: Callable[[str], tuple[list[str], Any]]  # text -> its dependencies, and all else it says
    merge: Callable[[str, Packages], str]


def _python_name(entry: str) -> str:
    try:
        requirement = Requirement(entry)
    except InvalidRequirement as error:
        raise BadManifest(
            english("{entry!r} is not a package name with an optional version.", entry=entry)
        ) from error
    if requirement.url:
        raise BadManifest(english("{entry!r} is a URL. Name a published package instead.", entry=entry))
    return canonicalize_name(requirement.name)


def package_name(entry: str) -> str:
    """Of a Python requirement, in its canonical form."""
    return canonicalize_name(re.split(r"[^\w.-]", entry.strip(), maxsplit=1)[0])


def _merged(entries: Iterable[str], packages: Packages) -> list[str]:
    packages = {name: entry for name, entry in packages.items() if not name.startswith(DEV)}
    kept = [entry for entry in entries if packages.get(package_name(entry), entry) == entry]
    return kept + sorted(entry for entry in packages.values() if entry and entry not in kept)


def _split_pyproject(text: str) -> tuple[list[str], Any]:
    try:
        document = tomllib.loads(text)
        return [entry.strip() for entry in document.get("project", {}).pop("dependencies", [])], document
    except (tomllib.TOMLDecodeError, AttributeError, TypeError, RecursionError) as error:
        raise BadManifest(english("pyproject.toml is not valid: {error}", error=error)) from error


def _merge_pyproject(text: str, packages: Packages) -> str:
    import tomlkit

    document: Any = tomlkit.parse(text)
    project = document.get("project")
    if dev := {name.removeprefix(DEV): entry for name, entry in packages.items() if name.startswith(DEV)}:
        groups = document.setdefault("dependency-groups", {})
        home = next((name for name in _TEST_GROUPS if name in groups), "dev")
        listed = list(groups.get(home, ()))
        includes = [each for each in listed if not isinstance(each, str)]
        groups[home] = includes + _merged(strings(listed), dev)
    if project is not None and "dependencies" not in project.get("dynamic", ()):
        before = list(project.get("dependencies", ()))
        if (after := _merged(before, packages)) != before:
            project["dependencies"] = after
    return tomlkit.dumps(document)


def _split_requirements(text: str) -> tuple[list[str], Any]:
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
    return [line for line in lines if line], None


def _merge_requirements(text: str, packages: Packages) -> str:
    return "".join(f"{line}\n" for line in _merged(text.splitlines(), packages))


def _npm_name(entry: str) -> str:
    if not (found := _NPM_PACKAGE.fullmatch(entry)):
        raise BadManifest(english("{entry!r} is not a package name with an optional @version.", entry=entry))
    return found[1]


def _split_package_json(text: str) -> tuple[list[str], Any]:
    try:
        document = json.loads(text)
        sections = [document.pop(section, {}) for section in _NPM_SECTIONS]
        return [f"{name}@{version}" for each in sections for name, version in each.items()], document
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise BadManifest(english("package.json is not valid: {error}", error=error)) from error


def _merge_package_json(text: str, packages: Packages) -> str:
    document, before = json.loads(text), json.loads(text)
    for key, entry in packages.items():
        name = key.removeprefix(DEV)
        usual = "devDependencies" if name != key or _NPM_TOOL.fullmatch(name) else "dependencies"
        section = next((each for each in _NPM_SECTIONS if name in document.get(each, {})), usual)
        listed = document.get(section, {})
        if entry:
            version = entry[len(name) + 1 :] or listed.get(name, "*")
            document[section] = dict(sorted({**listed, name: version}.items()))
        else:
            listed.pop(name, None)
    if document == before:
        return text
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"


FORMATS = {
    "pyproject.toml": ManifestFormat(_python_name, _split_pyproject, _merge_pyproject),
    "requirements.txt": ManifestFormat(_python_name, _split_requirements, _merge_requirements),
    "package.json": ManifestFormat(_npm_name, _split_package_json, _merge_package_json),
}


def stack_requirements(stack: Part, tree: Tree) -> str:
    """What a stack's `install` finds in $REQUIREMENTS."""
    if "package.json" in stack.manifests:
        return node_requirements(tree)
    return "\n".join(python_requirements(tree)) if "pyproject.toml" in stack.manifests else ""


def node_requirements(tree: Tree) -> str:
    """A package.json that says what to install and nothing else, so that projects share environments."""
    text = tree.text("package.json") or "{}"
    _split_package_json(text)
    document = json.loads(text)
    return json.dumps({key: document[key] for key in _NPM_INSTALLED if document.get(key)}, sort_keys=True)


def node_scripts(tree: Tree) -> dict[str, str]:
    """The commands that installing the project would give, with the file that each runs."""
    document = _split_package_json(tree.text("package.json") or "{}")[1]
    commands = document.get("bin")
    if isinstance(commands, str):
        commands = {str(document.get("name")).rpartition("/")[2]: commands}
    named = commands.items() if isinstance(commands, dict) else ()
    return {name: str(path) for name, path in named if re.fullmatch(r"\w[\w.-]*", name)}


def python_requirements(tree: Tree) -> list[str]:
    """What a Python project needs in order to run and to be tested."""
    entries, document = _split_pyproject(tree.text("pyproject.toml"))
    groups = {**document.get("project", {}).get("optional-dependencies", {})}
    groups |= document.get("dependency-groups", {})
    for names, files in ((_TEST_GROUPS, _TEST_REQUIREMENTS), (("dev",), _DEV_REQUIREMENTS)):
        for_tests = [entry for name in names for entry in groups.get(name, ()) if isinstance(entry, str)]
        for path in filter(files.fullmatch, tree.entries):
            for_tests += _split_requirements(tree.text(path))[0]
        if for_tests:
            break
    entries += [*_split_requirements(tree.text("requirements.txt"))[0], *for_tests]
    own_name = canonicalize_name(str(document.get("project", {}).get("name", "")))
    # Options and paths are left out, and the project itself must come from the tree, never a registry.
    named = ((re.split(r"[^\w.-]", entry, maxsplit=1)[0], entry.rstrip("\\ ")) for entry in entries)
    return sorted(
        {entry for name, entry in named if name[:1].isalnum() and canonicalize_name(name) != own_name}
    )


def builds_plainly(tree: Tree) -> bool:
    """Whether packaging this Python project runs hatchling alone, and none of the project's own code."""
    document = _split_pyproject(tree.text("pyproject.toml"))[1]
    tools = document.get("tool", {})
    return (
        document.get("build-system") == {"requires": ["hatchling"], "build-backend": "hatchling.build"}
        and "hatch.toml" not in tree
        and isinstance(tools, dict)
        and "uv" not in tools
        and not re.search(r"'(hooks|custom|code)'", repr(tools.get("hatch")))
    )


def python_scripts(tree: Tree) -> dict[str, str]:
    scripts = _split_pyproject(tree.text("pyproject.toml"))[1].get("project", {}).get("scripts", {})
    return {
        name: target
        for name, target in scripts.items()
        if re.fullmatch(r"\w[\w.-]*", name) and re.fullmatch(r"[\w.]+:[\w.]+", str(target))
    }


def with_python_scripts(tree: Tree, project: str) -> Tree:
    """Give each program that has a `main()` a command of its own name, and of the project's if it is that."""
    declared, found = python_scripts(tree), {}
    candidates = [path for path in tree.entries if _command_of(path)]
    for path, text in tree.texts(candidates):
        target = f"{module_name(path)}:main"
        if "def main" in text and _has_main(text) and target not in declared.values():
            found[_command_of(path)] = target
    if namesake := found.get(project.replace("-", "_")):
        found[project] = namesake
    if not (found := {name: target for name, target in found.items() if name not in declared}):
        return tree
    import tomlkit

    document: Any = tomlkit.parse(tree.text("pyproject.toml"))
    if "project" not in document:
        return tree
    document["project"].setdefault("scripts", {}).update(found)
    return tree.with_files({"pyproject.toml": re.sub(r'"\n\[', '"\n\n[', tomlkit.dumps(document))})


def module_name(path: str) -> str:
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _command_of(path: str) -> str:
    parts = PurePosixPath(path.removeprefix("src/")).parts
    name = parts[0].removesuffix(".py")
    is_program = parts[1:] in ((), ("cli.py",), ("__main__.py",), ("main.py",)) and path.endswith(".py")
    return name if is_program and name.isidentifier() and not name.startswith(("test", "setup", "_")) else ""


def _has_main(source: str) -> bool:
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return False
    return any(
        isinstance(node, ast.FunctionDef)
        and node.name == "main"
        and (node.decorator_list or len(node.args.args) == len(node.args.defaults))
        for node in body
    )
