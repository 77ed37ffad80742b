"""pre-commit's configuration as checks. Each hook's tool comes from its registry, at the version that is pinned."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from hive.i18n import english
from hive.recipes.folders import Folder, strings, tables
from hive.recipes.recipe import Check

_FILE = ".pre-commit-config.yaml"
_PYTHON = ("*.py", "*.pyi")
_PYPROJECT = ("pyproject.toml",)
_SCRIPTS = ("*.[jt]s", "*.[cm][jt]s", "*.[jt]sx")
_TEXT = (
    "*",
    "!*.png",
    "!*.jpg",
    "!*.jpeg",
    "!*.gif",
    "!*.ico",
    "!*.pdf",
    "!*.zip",
    "!*.gz",
    "!*.mo",
    "!*.woff*",
)
_TYPES = {
    "python": ("*.py",),
    "pyi": ("*.pyi",),
    "javascript": ("*.js", "*.[cm]js"),
    "ts": ("*.ts", "*.[cm]ts"),
    **{name: (f"*.{name}",) for name in ("jsx", "tsx", "json", "toml", "css", "html", "go", "java", "rst")},
    "yaml": ("*.yaml", "*.yml"),
    "markdown": ("*.md",),
    "rust": ("*.rs",),
    "shell": ("*.sh",),
}


@dataclass(frozen=True)
class _Known:
    name: str
    package: str
    entry: str
    files: tuple[str, ...] = _PYTHON
    rewrites: bool = False
    args: tuple[str, ...] = ()  # unless the project gives its own


_HOOKS = "pypi:pre-commit-hooks"
_KNOWN = {
    "ruff": _Known("ruff", "pypi:ruff", "ruff check --force-exclude"),
    "ruff-check": _Known("ruff", "pypi:ruff", "ruff check --force-exclude"),
    "ruff-format": _Known("ruff format", "pypi:ruff", "ruff format --force-exclude", rewrites=True),
    "black": _Known("black", "pypi:black", "black -q", rewrites=True),
    "isort": _Known("isort", "pypi:isort", "isort --filter-files", rewrites=True),
    "pyupgrade": _Known(
        "pyupgrade", "pypi:pyupgrade", "pyupgrade --exit-zero-even-if-changed", rewrites=True
    ),
    "flake8": _Known("flake8", "pypi:flake8", "flake8"),
    "mypy": _Known("mypy", "pypi:mypy", "mypy", args=("--ignore-missing-imports", "--scripts-are-modules")),
    "codespell": _Known("codespell", "pypi:codespell", "codespell", _TEXT),
    "typos": _Known("typos", "pypi:typos", "typos --format=brief", _TEXT, args=("--force-exclude",)),
    "yamllint": _Known("yamllint", "pypi:yamllint", "yamllint -f parsable", _TYPES["yaml"]),
    "prettier": _Known("prettier", "npm:prettier", "prettier --write --ignore-unknown", _TEXT, rewrites=True),
    "eslint": _Known("eslint", "npm:eslint", "eslint", _SCRIPTS),
    "trailing-whitespace": _Known(
        "trailing-whitespace", _HOOKS, "trailing-whitespace-fixer", _TEXT, rewrites=True
    ),
    "end-of-file-fixer": _Known("end-of-file-fixer", _HOOKS, "end-of-file-fixer", _TEXT, rewrites=True),
    "fix-byte-order-marker": _Known(
        "fix-byte-order-marker", _HOOKS, "fix-byte-order-marker", _TEXT, rewrites=True
    ),
    "requirements-txt-fixer": _Known(
        "requirements-txt-fixer", _HOOKS, "requirements-txt-fixer", ("*requirements*.txt",), rewrites=True
    ),
    "tox-ini-fmt": _Known("tox-ini-fmt", "pypi:tox-ini-fmt", "tox-ini-fmt", ("tox.ini",), rewrites=True),
    "pyproject-fmt": _Known(
        "pyproject-fmt", "pypi:pyproject-fmt", "pyproject-fmt", _PYPROJECT, rewrites=True
    ),
    "validate-pyproject": _Known(
        "validate-pyproject", "pypi:validate-pyproject", "validate-pyproject", _PYPROJECT
    ),
    "check-github-workflows": _Known(
        "check-github-workflows",
        "pypi:check-jsonschema",
        "check-jsonschema --builtin-schema vendor.github-workflows",
        (".github/workflows/*.yml", ".github/workflows/*.yaml"),
    ),
    "debug-statements": _Known("debug-statements", _HOOKS, "debug-statement-hook", ("*.py",)),
    "check-ast": _Known("check-ast", _HOOKS, "check-ast", ("*.py",)),
    **{
        f"check-{kind}": _Known(f"check-{kind}", _HOOKS, f"check-{kind}", _TYPES[kind])
        for kind in ("json", "toml", "yaml")
    },
}
# Hooks that check the commit rather than the code, or lock files, which HIVE refreshes itself.
_IRRELEVANT = re.compile(
    r"no-commit-to-branch|forbid-(new-)?submodules|check-(merge-conflict|case-conflict|added-large-files|hooks-apply|useless-excludes)"
    r"|(uv|poetry|pdm)-lock.*|identity"
)
_STAGES = {"commit", "pre-commit", "push", "pre-push"}
_FIXING = re.compile(r"--(fix|unsafe-fixes|show-fixes|exit-non-zero-on-fix|write-changes)|-w")
_FORMATS = re.compile(r"\b(black|isort|gofmt|rustfmt|fmt|format)\b(?!.*(--check|--diff))|prettier .*--write")


@dataclass
class Hooks:
    checks: tuple[Check, ...] = ()
    formatters: tuple[Check, ...] = ()
    passed_over: list[str] = field(default_factory=list)

    @property
    def unguarded(self) -> list[str]:
        names = ", ".join(dict.fromkeys(self.passed_over))
        return [english("These pre-commit hooks are not run: {names}.", names=names)] if names else []


def read_hooks(root: Folder) -> Hooks:
    config, hooks = root.yaml(_FILE), Hooks()
    for repository in tables(config.get("repos")):
        for hook in tables(repository.get("hooks")):
            name = str(hook.get("id"))
            stages = strings(hook.get("stages", config.get("default_stages", "commit")))
            if _IRRELEVANT.fullmatch(name) or _STAGES.isdisjoint(stages):
                continue
            if not (known := _local(hook) if repository.get("repo") == "local" else _KNOWN.get(name)):
                hooks.passed_over.append(name)
            elif known.rewrites:
                hooks.formatters += (_check(known, hook, repository, config, root),)
            else:
                hooks.checks += (_check(known, hook, repository, config, root),)
    return hooks


def _local(hook: dict[str, Any]) -> _Known | None:
    entry = str(hook.get("entry", ""))
    runs_tests = re.search(r"\b(pytest|tox|test)\b", entry)
    if hook.get("language") not in ("system", "script", "unsupported") or runs_tests:
        return None
    rewrites = bool(_FORMATS.search(entry)) and hook.get("pass_filenames") is not False
    unwrapped = re.sub(r"^(uv|poetry|pdm|pipenv) run (--\S+ )*", "", entry)
    entry = f"./{entry}" if hook["language"] == "script" else unwrapped
    return _Known(str(hook.get("id")), "", entry, ("*",), rewrites)


def _check(
    known: _Known, hook: dict[str, Any], repository: dict[str, Any], config: dict[str, Any], root: Folder
) -> Check:
    types = [kind for key in ("types", "types_or") for kind in strings(hook.get(key)) if kind in _TYPES]
    arguments = [each for each in strings(hook.get("args", list(known.args))) if not _FIXING.fullmatch(each)]
    names = "" if hook.get("pass_filenames") is False else '"$@"'
    excluded = [f"(?:{rule})" for each in (config, hook) if (rule := _rule(each.get("exclude")))]
    excluded += [rf"\A(?!.*(?:{rule}))" for each in (config, hook) if (rule := _rule(each.get("files")))]
    return Check(
        name=known.name,
        command=" ".join(filter(None, (known.entry, shlex.join(arguments), names))),
        files=tuple(pattern for kind in types for pattern in _TYPES[kind]) or known.files,
        exclude="|".join(excluded),
        tools=(_tool(known, hook, str(repository.get("rev", "")), root),) if known.package else (),
        source=_FILE,
    )


def _tool(known: _Known, hook: dict[str, Any], revision: str, root: Folder) -> str:
    # `pre-commit autoupdate --freeze` pins a commit, and notes its version in a comment.
    frozen = re.search(rf"{re.escape(revision)}['\"]? *# *(?:frozen: *)?(\S+)", root.text(_FILE))
    version = re.fullmatch(r"v?(\d+(?:\.\d+)+(?:-[\w.]+)?)", frozen[1] if frozen else revision)
    pin = f"{'@' if known.package.startswith('npm:') else '=='}{version[1]}" if version else ""
    extras = (each.replace(" ", "") for each in strings(hook.get("additional_dependencies")))
    return " ".join([known.package + pin, *extras])


def _rule(pattern: object) -> str:
    """A regular expression that can stand inside another."""
    rule = re.sub(r"(?s)\A\s*\(\?([a-z]+)\)(.*)", r"(?\1:\2\n)", pattern) if isinstance(pattern, str) else ""
    rule = rule if re.match(r"\(\?[a-z]*x", rule) else rule.replace("\n", "")
    try:
        return re.compile(rule).pattern
    except re.error:
        return ""
