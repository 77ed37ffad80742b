"""Telling a crash from an error that a program reports on purpose, also where a shell line hides its status."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hive.recipes.checkouts import Checkout

_TRACE = re.compile(
    r"Traceback \(most recent call last\)|^(Syntax|Indentation)Error: |: can't open file |: No module named "
    r"|^Node\.js v\d|^\s+at .*:\d+:\d+\)?$|^goroutine \d+ \[|^thread '.*panicked at|^Exception in thread "
    r"|^Error: (Could not find or load main class|Unable to access jarfile)",
    re.MULTILINE,
)
_CLOSED_PIPE = re.compile(r"(?i)broken ?pipe|\bEPIPE\b")
_FATAL_SIGNALS = (132, 134, 135, 136, 139)  # ILL, ABRT, BUS, FPE, SEGV
NOT_STARTED = (126, 127)
_SIGPIPE = 141

_TOKEN = re.compile(
    r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|[<>]&|&>|>\||\|\||&&|(?<!\S)#.*?$|.""", re.S | re.M
)
_COMPOUND = re.compile(r"\s*(if|for|while|until|case|\{|!)\s")
_UTILITY = re.compile(
    r"\s*(echo|printf|cat|cd|head|tail|grep|sort|wc|tee|true|false|sleep|test|\[|diff|rm|mkdir|touch|kill|yes|seq)(\s|$)"
)
_ERRORS_ELSEWHERE = re.compile(r"(?<!\S)(2>>?\s*(&1|/dev/null)|&>\s*/dev/null)(?=[\s;|)]|$)")


def is_crash(code: int, output: str) -> bool:
    return code in _FATAL_SIGNALS or bool(code and _TRACE.search(output) and not _CLOSED_PIPE.search(output))


def may_hide_a_failure(line: str) -> bool:
    commands = _commands(line)
    return any(
        _has_operators(command) or any(after not in ("&&", "") for _, after in commands[at:])
        for at, (command, _) in enumerate(commands)
        if not _UTILITY.match(command)
    )


def hidden_failures(checkout: Checkout, lines: Sequence[str]) -> tuple[str, list[str]]:
    """Run the lines with each command watched. Gives the first crash's output, and the commands that only failed."""
    failed: list[str] = []
    for line in lines:
        folder, commands = Path(tempfile.mkdtemp(dir=checkout.scratch)), _commands(line)
        watched = (
            f'{{ {{ {_ERRORS_ELSEWHERE.sub("", command)}\n}} 2>"$HIVE_WATCH/{at}.errors"; hive_status=$?; '
            f'echo $hive_status >"$HIVE_WATCH/{at}"; (exit $hive_status); }} {after} '
            for at, (command, after) in enumerate(commands)
        )
        checkout.serve("".join(watched), HIVE_WATCH=str(folder))
        for at, (command, after) in enumerate(commands):
            status, errors = (_read(checkout, folder / name) for name in (str(at), f"{at}.errors"))
            if _UTILITY.match(command) or not status.strip().isdecimal():
                continue
            code = int(status)
            if is_crash(code or _has_operators(command), errors) or (code in NOT_STARTED and not at):
                return f"`{command.strip()}` ended with status {code}.\n{errors}", failed
            if code not in (0, _SIGPIPE) and after != "&" and not _CLOSED_PIPE.search(errors):
                failed.append(command.strip())
    return "", failed


def _commands(line: str) -> list[tuple[str, str]]:
    """Each command with the operator after it. A loop, a condition or a here-document keeps the line whole."""
    commands, text, depth = [], "", 0
    for token in _TOKEN.findall(line):
        depth += (token == "(") - (token == ")")
        if token in ("|", "||", "&&", ";", "&", "\n") and not depth:
            commands += [(text, token.replace("\n", ";"))] if text.strip() else []
            text = ""
        elif not token.startswith("#") or text[-1:].strip():
            text += token
    commands += [(text, "")] if text.strip() else []
    return [(line, "")] if "<<" in line or any(_COMPOUND.match(text) for text, _ in commands) else commands


def _has_operators(command: str) -> bool:
    """Inside it, where no status can be watched: in brackets, a loop or another shell."""
    tokens = _TOKEN.findall(command)
    return any(token in ("|", "||", ";", "\n", "(") for token in tokens) or bool(
        re.search(r"sh -c\b", command)
    )


def _read(checkout: Checkout, path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if checkout.holds(path) else ""
