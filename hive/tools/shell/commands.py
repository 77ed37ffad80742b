"""Turns a model's command line into arguments that run without a shell, or refuses it."""

import glob
import re
import shlex
from itertools import islice
from pathlib import Path

from hive.runtime.errors import ToolError

SAFE_COMMANDS = frozenset(
    """basename cat cmp cp cut date diff dirname echo env false find grep head jq ls mkdir mv printenv printf
    pwd rm rmdir sleep sort stat tail touch tr true uniq wc which""".split()  # noqa: SIM905
)
# sed, awk and tar are here because each can start another program.
DEV_COMMANDS = frozenset(
    """awk black bun c++ cargo cc chmod clang cmake curl deno eslint g++ gcc git go gofmt java javac make
    mypy node npm npx pip pip3 pnpm pytest python python3 rg ruby ruff rustc sed tar tsc unzip uv wget
    yarn""".split()  # noqa: SIM905
)
MAX_MATCHES = 2000

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_WORD = re.compile(rf"""(?:{_QUOTED}|[^\s'"\\])+""", re.DOTALL)
_OPERATOR = re.compile(r"&&|\|\||\$\(|[;|&`<>\n]")
_TAKES_NO_PATH = {"basename", "dirname", "echo", "printf", "printenv", "sleep", "tr", "which"}
_TAKES_PATTERNS = {"find", "grep", "jq"}
# Options with which a safe command starts a program, follows links or takes its paths from a file.
_FIND_OPTIONS = ("-exec", "-ok", "-fprint", "-fls", "-follow", "-files0-from", "-L")
_LONG_OPTIONS = ("--compress-program", "--dereference-recursive", "--files0-from", "--symbolic-link")
_SHORT_OPTIONS = {"cp": "Ls", "date": "s", "grep": "RS", "ls": "L"}


def parse(command: str, workspace: Path, *, allow_dev: bool) -> tuple[list[str], dict[str, str]]:
    """The arguments, and the variables that were set in front of them."""
    words = _split(command, workspace)
    variables: dict[str, str] = {}
    while allow_dev and words and re.match(r"[A-Za-z_]\w*=", words[0]):
        name, _, variables[name] = words.pop(0).partition("=")
    if not words:
        raise ToolError("The command is empty.")
    program = words[0]
    is_dev = re.sub(r"(?<=^python3)\.\d+$", "", Path(program).name) in DEV_COMMANDS
    if program in SAFE_COMMANDS:
        _keep_inside(program, words[1:], workspace)
    elif is_dev and not allow_dev:
        raise ToolError(f"{program} is not allowed: development commands are turned off.")
    elif not is_dev:
        allowed = " ".join(sorted(SAFE_COMMANDS | DEV_COMMANDS if allow_dev else SAFE_COMMANDS))
        raise ToolError(f"{program} is not allowed. Commands start in the workspace. Allowed: {allowed}")
    return words, variables


def _split(command: str, workspace: Path) -> list[str]:
    command = command.strip().removesuffix(" 2>&1")  # both streams are returned anyway
    bare = re.sub(_QUOTED, "", command, flags=re.DOTALL)
    if re.search(r"""['"\\]""", bare):
        raise ToolError("The command has an unclosed quote.")
    if operator := _OPERATOR.search(bare):
        raise ToolError(
            f"The shell operator {operator[0]!r} is not allowed. Run one command at a time; it starts in "
            "the workspace, and its output is returned."
        )
    words: list[str] = []
    for word in _WORD.findall(command):
        if word == "\\\n":
            continue
        is_pattern = re.search(r"[*?\[]", word) and not re.search(r"""['"\\]|^/|\.\.""", word)
        matches = sorted(islice(glob.iglob(word, root_dir=workspace), MAX_MATCHES + 1)) if is_pattern else []  # noqa: PTH207
        if len(matches) > MAX_MATCHES:
            raise ToolError(f"{word} matches more than {MAX_MATCHES} files.")
        words += matches or shlex.split(word)
    return words


def _keep_inside(program: str, arguments: list[str], workspace: Path) -> None:
    if program == "env" and arguments:
        raise ToolError("env is allowed only without arguments.")
    if program in _TAKES_NO_PATH:
        return
    for argument in arguments:
        if _escapes(program, argument):
            raise ToolError(f"{program} {argument} is not allowed: it could reach outside the workspace.")
        for text in _possible_paths(program, argument):
            try:
                path = (workspace / text).resolve()
                # To grep, "/api/" is a pattern. It can only be a way out if something is there.
                outside = not path.is_relative_to(workspace) and (
                    program not in _TAKES_PATTERNS or path.exists()
                )
            except (OSError, RuntimeError):  # too long to be a name, or a loop of links
                continue
            if outside:
                raise ToolError(f"{text} is outside the workspace.")


def _escapes(program: str, argument: str) -> bool:
    if program == "find":
        return argument.startswith(_FIND_OPTIONS)
    if program == "jq" and re.search(r'\b(import|include)\s*["#]', argument):
        return True
    if argument.startswith("--"):
        name = argument.partition("=")[0]  # which may be abbreviated
        return name not in ("--", "--file") and any(option.startswith(name) for option in _LONG_OPTIONS)
    letters = re.match(r"-(\w+)", argument)
    return bool(letters and set(letters[1]) & set(_SHORT_OPTIONS.get(program, "")))


def _possible_paths(program: str, argument: str) -> list[str]:
    """The argument itself, and any value joined to an option, as in `--file=PATH` and `-rfPATH`."""
    if argument.startswith("--"):
        return [argument, argument.partition("=")[2]]
    letters = re.match(r"-\w+", argument)
    if not letters or (program, argument) in (("cut", "-d/"), ("sort", "-t/")):
        return [argument]
    return [argument, *(argument[start:] for start in range(2, min(letters.end(), 40) + 1))]
