"""Declaring a package in a project that has no manager to do it."""

import re
from collections.abc import Sequence
from typing import Any

from hive.recipes.ecosystems.python.project import TESTING, PythonProject, chosen
from hive.recipes.manifests import package_name


def with_packages(project: PythonProject, entries: Sequence[str], *, dev: bool) -> dict[str, str]:
    """The one manifest that changes, with its new text."""
    folder, files = project.folder, project.requirement_files
    metadata = project.pyproject.get("project", {})
    if dev:
        for keys, options in (
            (("dependency-groups",), project.groups),
            (("project", "optional-dependencies"), metadata.get("optional-dependencies", {})),
        ):
            if names := chosen(options, TESTING):
                return _in_pyproject(project, (*keys, _with_runner(names, options)), entries)
        if paths := [path for path in files if re.search(r"test|dev", path)]:
            return _in_lines(project, _with_runner(paths, files), entries)
        if names := chosen(project.setup_cfg.get("options.extras_require", {}), TESTING):
            heading = rf"^\[options\.extras_require\](?s:.*?)^{names[0]} *=.*\n"
            return _in_list(project, "setup.cfg", heading, entries)
        if metadata:
            return _in_pyproject(project, ("dependency-groups", "dev"), entries)
    elif metadata and "dependencies" not in metadata.get("dynamic", ()):
        return _in_pyproject(project, ("project", "dependencies"), entries)
    elif "install_requires" in project.setup_cfg.get("options", {}):
        return _in_list(project, "setup.cfg", r"^install_requires *=.*\n", entries)
    elif listed := re.search(r"install_requires *= *\[(\s*)", script := folder.text("setup.py")):
        added = "".join(f'"{entry}",{listed[1] or " "}' for entry in entries)
        return {"setup.py": script[: listed.end()] + added + script[listed.end() :]}
    if conda := folder.first("environment.yml", "environment.yaml"):
        return _in_list(project, conda, r"^dependencies:.*\n", entries, mark="- ")
    if dev:
        return _in_lines(project, "requirements-dev.txt", entries)
    if project.is_package and "requirements.txt" not in files:
        raise ValueError(
            "HIVE cannot tell where this project lists its dependencies. Edit its manifest instead."
        )
    base = folder.first("requirements/base.txt", "requirements/default.txt")
    return _in_lines(project, base or "requirements.txt", entries)


def _with_runner(names: Sequence[str], options: dict[str, list[Any]]) -> str:
    return next((name for name in names if "pytest" in map(package_name, map(str, options[name]))), names[0])


def _new(entries: Sequence[str], present: Sequence[Any]) -> list[str]:
    """A bare name says nothing new about a package that is there already."""
    names = {package_name(entry) for entry in present if isinstance(entry, str)}
    return [
        entry
        for entry in entries
        if entry not in present and not (re.fullmatch(r"[\w.-]+", entry) and package_name(entry) in names)
    ]


def _in_pyproject(project: PythonProject, keys: Sequence[str], entries: Sequence[str]) -> dict[str, str]:
    import tomlkit

    document: Any = tomlkit.parse(project.folder.exact_text("pyproject.toml"))
    place = document
    for key in keys[:-1]:
        place = place.setdefault(key, {})
    listed = place.setdefault(keys[-1], [])
    for entry in _new(entries, list(listed)):
        names = [package_name(old) if isinstance(old, str) else None for old in listed]
        if package_name(entry) in names:
            listed[names.index(package_name(entry))] = entry
        else:
            listed.append(entry)
    return {"pyproject.toml": tomlkit.dumps(document)}


def _in_lines(project: PythonProject, path: str, entries: Sequence[str]) -> dict[str, str]:
    text = project.folder.exact_text(path)
    added = _new(entries, text.splitlines())
    kept = [line for line in text.splitlines() if package_name(line) not in map(package_name, added)]
    return {path: "".join(line + ("\r\n" if "\r\n" in text else "\n") for line in (*kept, *added))}


def _in_list(
    project: PythonProject, path: str, heading: str, entries: Sequence[str], mark: str = ""
) -> dict[str, str]:
    """At the top of the indented list that follows the heading."""
    text = project.folder.exact_text(path)
    if not (found := re.search(rf"{heading}(?=([ \t]*))", text, re.MULTILINE)):
        raise ValueError(f"HIVE cannot find the list of dependencies in {path}. Edit it instead.")
    indent, ending = found[1] or ("" if mark else "    "), "\r\n" if "\r\n" in text else "\n"
    present = [line.strip(" \t-") for line in text.splitlines()]
    added = "".join(f"{indent}{mark}{entry}{ending}" for entry in _new(entries, present))
    return {path: text[: found.end()] + added + text[found.end() :]}
