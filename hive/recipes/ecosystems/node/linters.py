"""The scripts that build, check types and lint, and the formatters that a project uses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from hive.recipes.ecosystems.node.layout import ENDINGS
from hive.recipes.ecosystems.node.project import MANIFEST, Package, without_braces
from hive.recipes.ecosystems.node.runners import suite_of
from hive.recipes.ecosystems.node.scripts import Scripts, ScriptStep
from hive.recipes.folders import table
from hive.recipes.recipe import ASIDE, Check

CONFIGURATION = (
    "tsconfig*.json",
    "jsconfig.json",
    "eslint.config.*",
    ".eslintrc*",
    ".eslintignore",
    "biome.json*",
    ".oxlintrc*",
    ".prettierrc*",
    "prettier.config.*",
    ".prettierignore",
    ".stylelintrc*",
    "xo.config.*",
    ".flowconfig",
)
_SETTINGS = ("eslintConfig", "eslintIgnore", "prettier", "xo", "standard", "tsd", "stylelint")
_CHECKERS = re.compile(
    r"eslint|tslint|oxlint|biome|xo|(semi|neo|ts-)?standard|jshint|prettier|stylelint|tsd|tstyche|flow"
    r"|svelte-check|markdownlint(-cli2)?|knip"
)
_COMPILERS = ("tsc", "tsgo", "vue-tsc")
_CHECK_NAME = re.compile(
    r"((test|check|ci)[:_-])?((es)?lint|types?|type[:-]?checks?|tsc|typescript|check|format|prettier|fmt)([:_-].+)?"
)
_NOT_A_CHECK = re.compile(r"fix|watch|write|staged|commit|update|gen|dev\b|pretty|outdated|links")
BUILDS = ("build", "compile")
_REWRITES = re.compile(r"--(fix|write|apply|apply-unsafe|unsafe|watch|cache)(=true)?")
_TRIVIAL = ("echo", "date", "true", "exit", "clear", "printf")
_CODE = tuple(f"*.{ending}" for ending in ENDINGS)
_MOST_MEMBERS = 12


def is_checker(step: ScriptStep) -> bool:
    return bool(_CHECKERS.fullmatch(step.program)) or (is_compiler(step) and "--noEmit" in step.values)


def is_compiler(step: ScriptStep) -> bool:
    return step.program in _COMPILERS


def is_trivial(step: ScriptStep) -> bool:
    return step.program in _TRIVIAL and not step.rest


def checks(scripts: Scripts, among_tests: Sequence[ScriptStep], *, is_built: bool) -> list[Check]:
    """`among_tests` are the checks in the test script. `is_built`: the tests need a build."""
    root, found, seen = scripts.root, list[Check](), set[str]()
    members = [member for member in root.members if not ASIDE.search(member.place)]
    members = members if len(members) <= _MOST_MEMBERS else []

    def add(name: str, call: ScriptStep) -> None:
        def unseen(step: ScriptStep) -> ScriptStep | None:
            return plain if (plain := _only_checking(step)) and plain.command not in seen else None

        if commands := call.commands(unseen):
            found.append(_check(name, " && ".join(commands), call))
            seen.update([plain.command for plain in map(unseen, call.leaves) if plain])

    for package in (root, *members):
        calls = [scripts.call(package, name) for name in package.scripts if _is_check_name(name)]
        # The shortest go first, so that nothing is left of a script that only chains them.
        for call in sorted(calls, key=lambda call: (len(call.leaves), _depth(call), _rewrites(call))):
            is_formatter = re.match(r"format|prettier|fmt", call.script) and _rewrites(call)
            if not is_formatter and (package is root or not _is_done_at_root(call, found)):
                add(call.script, call)
    for step in among_tests:
        add(step.program, step)

    builders = [root] if root.scripts.keys() & set(BUILDS) else members
    builds = [scripts.call(each, name) for each in builders for name in _first(BUILDS, each)]
    builds = [call for call in builds if not any("--watch" in leaf.values for leaf in call.leaves)]
    built = [_check("build", call.command, call) for call in builds]
    # What imports a build, as members and such tests do, needs it first. But one that formats would hide findings.
    is_first = (is_built or bool(root.members)) and not any(map(_rewrites, builds))
    return _uniquely_named([*built, *found] if is_first else [*found, *built])


def formatters(scripts: Scripts) -> list[Check]:
    found = []
    for package in (scripts.root, *scripts.root.members[:_MOST_MEMBERS]):
        if not (tools := {"prettier", "@biomejs/biome"} & package.dependencies):
            continue
        steps = [leaf for name in package.scripts for leaf in scripts.call(package, name).leaves]
        if "@biomejs/biome" in tools and (source := package.folder.first("biome.json", "biome.jsonc")):
            sorts = any(step.program == "biome" and {"check", "ci"} & set(step.values) for step in steps)
            action = "check --linter-enabled=false" if sorts else "format"
            command = f"biome {action} --write --no-errors-on-unmatched"
            found.append(_formatter(package, command, (*_CODE, "*.json", "*.css"), source))
        elif "prettier" in tools and (files := _prettier_files(package, steps)):
            found.append(_formatter(package, "prettier --write", files, MANIFEST))
    return found


def settings_in(manifest: dict[str, Any]) -> dict[str, Any]:
    scripts = table(manifest, "scripts")
    guarded = {name: scripts[name] for name in scripts if name in BUILDS or _is_check_name(name)}
    return {"scripts": guarded} | {name: manifest[name] for name in _SETTINGS if name in manifest}


def _is_check_name(name: str) -> bool:
    return bool(_CHECK_NAME.fullmatch(name)) and not _NOT_A_CHECK.search(name)


def _only_checking(step: ScriptStep) -> ScriptStep | None:
    """The step without what would change files or never end."""
    if suite_of(step) or is_trivial(step) or step.program in ("playwright", "cypress"):
        return None
    short = "-w" if step.program == "prettier" or is_compiler(step) else None
    words = [
        word for word in step.words if word != short and (word == "--cache" or not _REWRITES.fullmatch(word))
    ]
    if step.program == "prettier" and not {"--check", "-c", "--list-different", "-l"} & set(words):
        words.insert(1, "--check")
    return replace(step, words=tuple(words))


def _rewrites(call: ScriptStep) -> bool:
    return any({"--fix", "--write", "--apply", "-w"} & set(leaf.values) for leaf in call.leaves)


def _depth(step: ScriptStep) -> int:
    return 1 + max(map(_depth, step.inner or ()), default=0)


def _is_done_at_root(call: ScriptStep, found: Sequence[Check]) -> bool:
    kind = "type|tsc" if re.search("type|tsc", call.script) else "lint|check$"
    return any(
        check.source == MANIFEST and re.search(f"{kind}|^{re.escape(call.script)}$", check.name)
        for check in found
    )


def _first(names: Sequence[str], package: Package) -> list[str]:
    return [name for name in names if name in package.scripts][:1]


def _check(name: str, command: str, step: ScriptStep) -> Check:
    place = step.package.place
    return Check(name if place == "." else f"{place} {name}", command, source=step.package.placed(MANIFEST))


def _uniquely_named(found: Sequence[Check]) -> list[Check]:
    named: dict[str, Check] = {}
    for number, check in enumerate(found, 1):
        name = f"{check.name} {number}" if check.name in named else check.name
        named[name] = Check(name, check.command, source=check.source)
    return list(named.values())


def _formatter(package: Package, command: str, files: Sequence[str], source: str) -> Check:
    name = command.split()[0]
    if package.place == ".":
        return Check(name, f'{command} "$@"', tuple(files), source=source)
    absolute = 'for file; do set -- "$@" "$PWD/$file"; shift; done; '
    return Check(
        f"{package.place} {name}",
        absolute + ScriptStep(package, (command, '"$@"')).command,
        tuple(f"/{package.place}{each if each.startswith('/') else f'/**/{each}'}" for each in files),
        source=package.placed(source),
    )


def _prettier_files(package: Package, steps: Sequence[ScriptStep]) -> list[str]:
    """Those that the scripts give it. It may be there only for the docs, beside a linter with another style."""
    usual = [*_CODE, "*.json", "*.css", "*.scss", "*.vue", "*.html", "*.md", "*.yml", "*.yaml"]
    calls = [step for step in steps if step.program == "prettier" and step.package == package]
    if not calls:
        has_settings = package.folder.glob("/.prettierrc*", "/prettier.config.*")
        return list(_CODE) if has_settings or "prettier" in package.manifest else []
    return list(dict.fromkeys(pattern for step in calls for pattern in _given(package, step, usual)))


def _given(package: Package, step: ScriptStep, usual: Sequence[str]) -> Iterator[str]:
    values = step.values
    plain = [
        word.removeprefix("./").rstrip("/")
        for before, word in pairwise(values)
        if word[:1] not in "-!" and before not in ("--config", "--ignore-path", "--cache-location")
    ]
    for word in without_braces(plain):
        if word in ("", "."):
            yield from usual
        elif "*" in word or word in package.folder:
            yield f"/{word}"
        elif package.holds(word):
            yield from (f"/{word}/**/{each}" for each in usual)
