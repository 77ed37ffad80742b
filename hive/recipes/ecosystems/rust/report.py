"""Reading what `cargo test` prints. Its events say which source file each test program was made from."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from hive.i18n import english
from hive.recipes.cases import Case
from hive.recipes.ecosystems.rust.crates import file_of
from hive.recipes.folders import Folder

_HEADING = re.compile(r"^ +(?:Running (?:unittests )?.+ \((.+)\)|Doc-tests \S+)$", re.MULTILINE)
_MODE = r"(?: - (?:should panic|compile fail|compile))?"
# What a test's child process prints is not captured, and may stand before the name or the result.
_RESULT = re.compile(rf"(?<![^\W\d])test (\S+?|\S+ - .*?\(line \d+\)){_MODE} +\.\.\. ?(ok|ignored|FAILED)?")
_LISTED = re.compile(r"^(.+): test$", re.MULTILINE)
_CAPTURED = re.compile(r"^---- (.+) stdout ----\n(.*?)(?=^---- .+ stdout ----$|^failures:$|\Z)", re.M | re.S)
_FAILURES = re.compile(r"^failures:\n((?:    .+\n)+)", re.MULTILINE)
_EXAMPLE = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
_FAILED_TARGET = re.compile(r"^error: (?:doc)?test failed", re.MULTILINE)
_NOISE = re.compile(r"^(note: run with `RUST_BACKTRACE| +(Compiling|Finished|Blocking) ).*\n?", re.MULTILINE)
_THREAD_NUMBER = re.compile(r"(?<=') \(\d+\)(?= panicked)")


def read(folder: Folder, report: str, *, listing: bool, succeeded: bool) -> list[Case]:
    targets, text = _without_events(report)
    building, *rest = _HEADING.split(_THREAD_NUMBER.sub("", _NOISE.sub("", text)))
    cases = []
    for program, output in zip(rest[::2], rest[1::2], strict=True):
        target = targets.get(posixpath.basename(program), program) if program else ""
        results = dict.fromkeys(_LISTED.findall(output), "ok") if listing else _results(output)
        found = list(_cases(folder, target, results, output))
        has_ended = "\ntest result: " in output and any(case.failed for case in found)
        # A target with a harness of its own need not know --list.
        if _FAILED_TARGET.search(output) and not (has_ended or listing):
            note = english("The test program ended early or failed, so some of its tests may not have run.")
            name = f"{target or 'doc tests'} (crash)"
            found.append(Case("", name, False, message=f"{note}\n{output[-1300:]}"))
        cases += found
    if not (succeeded or (listing and cases) or any(case.failed for case in cases)):
        errors = re.findall(r"^error\b.*?(?=^warning\b|\Z)", text, re.MULTILINE | re.DOTALL)
        message = _NOISE.sub("", "".join(errors)) or building
        named = re.search(r"--> (\S+?):\d", message)
        cases.append(Case("", named[1] if named else "Cargo.toml", False, message=message.strip()))
    return cases


def _without_events(report: str) -> tuple[dict[str, str], str]:
    """Each test program's first source file, and the rest of the output."""
    root, *lines = report.split("\n")
    targets = {}
    for line in lines:
        if line.startswith('{"reason":"compiler-artifact"'):
            with suppress(ValueError, KeyError, TypeError):
                event = json.loads(line)
                source = posixpath.relpath(event["target"]["src_path"], root)
                targets[posixpath.basename(event["executable"])] = source
    return targets, "\n".join(line for line in lines if not line.startswith('{"reason":'))


def _results(output: str) -> dict[str, str]:
    """A result that other output has garbled is known from the list of failures at the end."""
    failed = {line.strip() for block in _FAILURES.findall(output) for line in block.splitlines()}
    unsaid = "ok" if "\ntest result: " in output else "FAILED"
    return {
        name: "FAILED" if name in failed else result or unsaid
        for name, result in _RESULT.findall(_CAPTURED.sub("", output))
        if not name.endswith(".rs")  # trybuild's lines imitate the runner's
    }


def _cases(folder: Folder, target: str, results: dict[str, str], output: str) -> Iterator[Case]:
    said = dict(_CAPTURED.findall(output))
    examples = {name: found for name in results if not target and (found := _EXAMPLE.fullmatch(name))}
    counts = Counter[tuple[str, str]]()
    for name in results if target else sorted(examples, key=lambda name: int(examples[name][3])):
        group, label = target, name
        if not target:
            # Numbered rather than named by its line, which any edit above it moves.
            group, item = posixpath.normpath(examples[name][1]), examples[name][2]
            counts[group, item] += 1
            label = f"{item} example[{counts[group, item]}]".lstrip()
        file = file_of(folder, target, name) if target else group
        result, message = results[name], said.get(name, "").strip()
        yield Case(group, label, result == "ok", result == "ignored", message, file if file in folder else "")
