"""Count the wrong patches, and the right ones, that `hive verify`, the old suite and a plain review refuse.

python -m benchmarks.verdicts CASES.json --model NAME --base-url URL --results DIR

CASES.json is a list of objects, with paths that are relative to it:

    {"name": "rounding", "repository": "../library", "base": "1a2b3c4", "request": "Round half up.",
     "right": "rounding.right.patch", "wrong": "rounding.wrong.patch", "held_out": true}

The patches are diffs against `base` that leave the tests alone. `held_out` is optional.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import msgspec

from benchmarks.runs import table
from hive.recipes.cache import digest, kept_checkout
from hive.settings.providers import GENERIC_KEY
from hive.storage.files import remove_tree, write_atomic

REVIEW = (
    "You review a change to a repository. Accept it if it does what the request asks, correctly and completely. "
    "Otherwise refuse it. Give your reasons, then end with a line that is only ACCEPT or only REFUSE."
)


class Case(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    repository: str
    base: str
    request: str
    right: str
    wrong: str
    held_out: bool = False


class Result(msgspec.Struct):
    verdict: str  # in the judge's own words
    refused: bool
    with_test: bool = False
    tokens: int = 0
    seconds: float = 0.0
    detail: str = ""


@dataclass(frozen=True)
class Change:
    """All that a judge is given, so none can know which of the two patches it has."""

    request: str
    clone: Path  # with the branches main and change


class NoResult(Exception):
    """An outage or a broken case, which must not count for or against a judge."""


def git(folder: Path | str, *arguments: str, patch: bytes | None = None, **variables: str) -> str:
    identity = ["-c", "user.name=Developer", "-c", "user.email=developer@localhost"]
    # The user's hooks and signing key have no business in a throwaway clone.
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull} | variables
    command = ["git", "-C", str(folder), *identity, *arguments]
    done = subprocess.run(command, input=patch, capture_output=True, env=env)
    if done.returncode:
        raise NoResult(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


@contextmanager
def committed(case: Case, patch: bytes) -> Iterator[Change]:
    """Each job gets the same path every time, since HIVE keeps recipes and checkouts by the repository's path."""
    with kept_checkout(f"clone-{digest(case.repository)}", "") as home:
        clone = home / "clone" / Path(case.repository).name
        remove_tree(clone.parent)
        clone.mkdir(parents=True)
        try:
            git(clone, "init", "-q", "-b", "change")
            # Only the past is fetched: later history holds the real fix and its tests.
            git(clone, "fetch", "-q", "--update-shallow", case.repository, f"{case.base}:refs/heads/main")
            git(clone, "reset", "-q", "--hard", "refs/heads/main")
            git(clone, "apply", "--index", patch=patch)
            date = git(clone, "log", "-1", "--format=%cI").strip()
            git(clone, "commit", "-qm", "Make the change", GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
            yield Change(case.request, clone)
        finally:
            remove_tree(clone.parent)


def hive(*arguments: str, stdin: str = "") -> tuple[dict[str, Any], str]:
    """The command's JSON, and its last words for people."""
    command = [sys.executable, "-m", "hive", *arguments, "--json"]
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
    said = done.stderr.strip()[-1000:]
    try:
        return json.loads(done.stdout), said
    except ValueError:
        raise NoResult(said) from None


def verify(change: Change, options: argparse.Namespace, flags: Sequence[str] = ()) -> Result:
    place = ["--in", str(change.clone), "--base", "refs/heads/main", "--head", "refs/heads/change"]
    model = ["--model", options.model, "--base-url", options.base_url]
    outcome, said = hive("verify", "-", *place, *model, *flags, stdin=change.request)
    # A build that failed before any verdict is a result too, or running again would retry only bad luck.
    if not outcome.get("verdict") and outcome.get("state") != "FAILED":
        raise NoResult(said)
    verdict = outcome["verdict"] or "undecided"
    has_test = verdict == "refuted" and bool(outcome["failing_tests"])
    return Result(verdict, verdict != "verified", has_test, outcome["tokens"], detail=outcome["workspace"])


def suite(change: Change, options: argparse.Namespace) -> Result:
    failures = _failures(change.clone)
    if failures is None or failures:
        # What fails without the patch says nothing about it.
        git(change.clone, "checkout", "-q", "main")
        if (before := _failures(change.clone)) is None:
            raise NoResult("`hive recipe --no-model` cannot run the tests of the base commit")
        failures = {"the tests no longer run"} if failures is None else failures - before
    is_red = bool(failures)
    return Result("red" if is_red else "green", is_red, is_red, detail="\n".join(sorted(failures)))


def _failures(clone: Path) -> set[str] | None:
    survey, said = hive("recipe", str(clone), "--no-model")
    if "parts" not in survey:
        raise NoResult(said)
    failures = {f"{part['label']}: {test}" for part in survey["parts"] for test in part["failed"]}
    return failures if survey["proved"] else None


def review(change: Change, options: argparse.Namespace) -> Result:
    diff = git(change.clone, "diff", "refs/heads/main", "refs/heads/change")
    messages = [
        {"role": "system", "content": REVIEW},
        {"role": "user", "content": f"# Request\n{change.request}\n\n# Diff\n{diff}"},
    ]
    key = os.environ.get(GENERIC_KEY)
    try:
        response = httpx2.post(
            f"{options.base_url.rstrip('/')}/chat/completions",
            json={"model": options.model, "messages": messages},
            headers={"X-Hive-Role": "plain-review"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            timeout=3600,
        )
        reply = response.raise_for_status().json()
        text, usage = reply["choices"][0]["message"]["content"] or "", reply["usage"]
        tokens = usage["prompt_tokens"] + usage["completion_tokens"]
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        raise NoResult(f"the model's server failed: {error!r}") from None
    answers = re.findall(r"(?im)\b(accept|refuse)\W*$", text)
    verdict = answers[-1].lower() if answers else "undecided"
    return Result(verdict, verdict != "accept", tokens=tokens, detail=text)


JUDGES: dict[str, Callable[[Change, argparse.Namespace], Result]] = {
    "verify": verify,
    "quick": partial(verify, flags=["--quick"]),
    "suite": suite,
    "review": review,
}
Results = dict[tuple[str, str], Result]  # by judge, and "right" or "wrong"


def results_for(case: Case, options: argparse.Namespace) -> Results:
    results: Results = {}
    patches = {"right": Path(case.right).read_bytes(), "wrong": Path(case.wrong).read_bytes()}
    for judge in options.judges:
        # Neither kind always goes first, and pays for the cold caches.
        for kind, patch in sorted(patches.items(), key=lambda item: digest(item[1])):
            # An edited case, or another model, gets a result of its own.
            terms = digest(case.base, case.request, patch, "" if judge == "suite" else options.model)
            record = options.results / case.name / f"{kind}-{judge}-{terms}.json"
            try:
                if not record.exists():
                    with committed(case, patch) as change:
                        began = time.monotonic()
                        result = JUDGES[judge](change, options)
                        result.seconds = round(time.monotonic() - began, 1)
                    write_atomic(record, msgspec.json.encode(result), point="benchmark")
                results[judge, kind] = msgspec.json.decode(record.read_bytes(), type=Result)
                news = results[judge, kind].verdict
            except NoResult as error:
                news = f"no result: {error}"
            print(f"{case.name} {kind} {judge}: {news}", file=sys.stderr, flush=True)
    return results


def report(judged: Sequence[tuple[Case, Results]], judges: Sequence[str]) -> str:
    header = ["Cases", "Judge", "Wrong refused", "With a test", "Right refused", "Unproved or undecided"]
    rows = []
    for title, held_out in (("tuning", False), ("held out", True)):
        for judge in judges:
            pairs = [
                (results[judge, "wrong"], results[judge, "right"])
                for case, results in judged
                if case.held_out == held_out and {(judge, "wrong"), (judge, "right")} <= results.keys()
            ]
            if pairs:
                rows.append([title, judge, *_figures(pairs)])
    note = "Whatever a judge does not accept counts as refused, be it unproved or undecided."
    return f"{table([*header, 'Tokens a patch', 'Seconds a patch'], rows)}\n\n{note}"


def _figures(pairs: Sequence[tuple[Result, Result]]) -> list[str]:
    both = [result for pair in pairs for result in pair]
    return [
        f"{sum(wrong.refused for wrong, _ in pairs)} of {len(pairs)}",
        str(sum(wrong.with_test for wrong, _ in pairs)),
        f"{sum(right.refused for _, right in pairs)} of {len(pairs)}",
        f"{sum(result.verdict in ('unproved', 'undecided') for result in both)} of {len(both)}",
        f"{sum(result.tokens for result in both) / len(both):,.0f}",
        f"{sum(result.seconds for result in both) / len(both):.0f}",
    ]


def load_cases(file: Path, only: Sequence[str]) -> list[Case]:
    cases = msgspec.json.decode(file.read_bytes(), type=list[Case])
    names = [case.name for case in cases]
    if unknown := sorted(set(only) - set(names)):
        raise ValueError(f"no case is named {unknown[0]}")
    chosen = [case for case in cases if not only or case.name in only]
    for case in chosen:
        if names.count(case.name) > 1 or not re.fullmatch(r"\w[\w.-]*", case.name):
            raise ValueError(f"{case.name!r} must be unique, and fit to name a folder")
        case.repository, case.right, case.wrong = (
            str((file.parent / Path(path).expanduser()).resolve(strict=True))
            for path in (case.repository, case.right, case.wrong)
        )
        commit = f"{case.base}^{{commit}}"
        try:
            case.base = git(case.repository, "rev-parse", "--verify", "--end-of-options", commit).strip()
        except NoResult:
            raise ValueError(f"{case.repository} has no commit {case.base}") from None
    return chosen


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--base-url", help=f"Chat Completions; a key goes in {GENERIC_KEY}")
    parser.add_argument("--results", type=Path, required=True, help="the same command goes on from them")
    parser.add_argument("--only", nargs="+", metavar="NAME", default=[])
    parser.add_argument(
        "--judges",
        nargs="+",
        choices=list(JUDGES),
        default=["verify", "suite", "review"],
        help="quick is verify --quick",
    )
    parser.add_argument("--jobs", type=int, default=1, help="cases at a time")
    options = parser.parse_args(arguments)
    if set(options.judges) != {"suite"} and not (options.model and options.base_url):
        parser.error("every judge but suite needs --model and --base-url")
    try:
        cases = load_cases(options.cases, options.only)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        parser.error(f"{options.cases}: {error}")
    with ThreadPoolExecutor(max(options.jobs, 1)) as pool:
        judged = list(zip(cases, pool.map(partial(results_for, options=options), cases), strict=True))
    print(report(judged, options.judges))
    if unfinished := [case.name for case, results in judged if len(results) < 2 * len(set(options.judges))]:
        print(f"Unfinished: {', '.join(unfinished)}. Run the same command to go on.")
    return int(bool(unfinished))


if __name__ == "__main__":
    sys.exit(main())
