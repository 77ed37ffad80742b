"""The package managers, linters and runtimes that HIVE brings into its cache, named as "registry:package"."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hive.i18n import english
from hive.recipes.cache import digest, installed_once
from hive.recipes.checkouts import InstallError
from hive.recipes.interpreters import installed_python
from hive.workspace.sandbox import toolchain_paths

CONDA_PROGRAMS = ("micromamba", "mamba", "conda")
_CONDA = (
    'CONDA_PKGS_DIRS="$TMPDIR/conda" {conda} create -q -y --override-channels -c conda-forge -p "$TOOL/conda"'
)
# Each leaves its programs in $TOOL/bin. No download is shared, since any repository can name any package.
_INSTALLERS = {
    "pypi": """
        main=$1; shift; for extra; do set -- "$@" --with "$extra"; shift; done
        export UV_TOOL_DIR="$TOOL/tools" UV_TOOL_BIN_DIR="$TOOL/bin" UV_LINK_MODE=copy
        "$UV" tool install -q ${{UV_NO_INDEX:+--no-index}} --compile-bytecode --python "$PYTHON" "$main" "$@"
    """,
    "npm": 'npm install --loglevel=error --no-audit --no-fund --prefix "$TOOL" "$@" && ln -s node_modules/.bin "$TOOL/bin"',
    "conda": _CONDA + ' "$@" && ln -s conda/bin "$TOOL/bin"',
    "python": f"""
        if UV_HTTP_RETRIES=0 "$UV" python install -q --no-bin -i "$TOOL/uv" "$1" 2>/dev/null
        then for found in "$TOOL"/uv/*/bin; do ln -sfn "$found" "$TOOL/bin"; done
        else {_CONDA} "python$1" >/dev/null 2>&1 && ln -s conda/bin "$TOOL/bin"; fi
    """,
}
_NAMED = re.compile(
    rf"({'|'.join(_INSTALLERS)}):([\w@<>=!~][\w@./,\[\]^~<>=!*+-]*(?: \w[\w@./,\[\]^~<>=!*+-]*| @[\w@./^~-]+)*)"
)

# Runs a command online, with these arguments and these programs, and may write in the folder.
Install = Callable[[Path, str, list[str], tuple[str, ...]], None]


@dataclass(frozen=True)
class CachedTool:
    programs: Path | None  # the folder to put on PATH
    readable: tuple[Path, ...]
    variables: dict[str, str] = field(default_factory=dict)


def is_tool(name: str) -> bool:
    return bool(_NAMED.fullmatch(name)) and not re.search(r"[: @]\.|\.\.", name)


def conda_program() -> str:
    return next(filter(shutil.which, CONDA_PROGRAMS), "")


def bring(name: str, install: Install) -> CachedTool:
    if not is_tool(name):
        raise InstallError(
            english('{name!r} names no tool. Write it like "pypi:ruff" or "npm:pnpm@9".', name=name)
        )
    registry, _, packages = name.partition(":")
    if registry == "python" and (python := installed_python(packages)):
        return CachedTool(None, toolchain_paths(python), {"PROJECT_PYTHON": python})
    conda = conda_program() or CONDA_PROGRAMS[0]
    needs = {"npm": ("node", "npm"), "pypi": ()}.get(registry, (conda,))
    command = _INSTALLERS[registry].format(conda=conda)
    try:
        folder = installed_once(
            f"tool-{digest(name)}", lambda into: install(into, command, packages.split(), needs)
        )
    except InstallError as error:
        raise InstallError(
            english("{name} could not be installed:\n{error}", name=name, error=error)
        ) from error
    if registry == "python":
        return CachedTool(None, (folder,), {"PROJECT_PYTHON": str((folder / "bin/python3").resolve())})
    return CachedTool(folder / "bin", (folder, *toolchain_paths(*needs)))
