"""What the quality benchmarks share: their options, and results that are kept one run at a time."""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec

from benchmarks.contenders import Contender, Installs, Job, cost_of
from benchmarks.meter import Upstream, metered
from benchmarks.results import Result, Run, Verdict, report
from benchmarks.results import table as table
from hive.errors import HiveError, Stopped
from hive.recipes.checkouts import InstallError
from hive.storage.files import remove_tree, write_json
from hive.workspace.processes import KillSwitch

WITHOUT_MODEL = ("reference", "unchanged")


class Task(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def words(self) -> str: ...
    @property
    def examples(self) -> Mapping[str, str]: ...
    @property
    def files(self) -> Sequence[str]: ...
    @property
    def terms(self) -> str:
        """A digest of what a contender is given."""

    def contender(self, name: str) -> Contender: ...
    def judging_terms(self, folder: Path) -> str:
        """A digest of what the verdict on the work in this folder rests on."""

    def judge(self, folder: Path) -> Verdict: ...


T = TypeVar("T")


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def _place(text: str) -> Path:
    return Path(text).expanduser().resolve()


def add_installs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hive", type=_place, default=sys.prefix, help="the virtual environment with HIVE")
    parser.add_argument(
        "--peers", type=_place, default="~/.cache/hive-peers", help="for the peers, and all caches"
    )


def parser_for(
    description: str | None, contenders: Sequence[str], usual: Sequence[str], reply_cap: int | None = None
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--base-url", help="Chat Completions; a key goes in BENCHMARK_API_KEY")
    parser.add_argument("--model")
    parser.add_argument(
        "--out", type=_place, required=True, help="results; the same command goes on from them"
    )
    parser.add_argument("--only", nargs="+", metavar="TASK", default=[])
    parser.add_argument("--contenders", nargs="+", choices=contenders, default=usual)
    parser.add_argument("--reply-cap", type=positive, default=reply_cap, help="tokens")
    parser.add_argument("--seconds", type=positive, help="an agent's time for one task; by default, no limit")
    parser.add_argument("--replies", type=Path, help="store replies here, and reuse them")
    parser.add_argument("--report", action="store_true", help="run nothing; report what is finished")
    parser.add_argument("--jobs", type=positive, default=1, help="tasks at a time")
    add_installs(parser)
    return parser


def chosen(tasks: Mapping[str, T], parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[T]:
    if unknown := sorted(set(options.only) - tasks.keys()):
        parser.error(f"no task is named {unknown[0]}")
    return [task for name, task in tasks.items() if not options.only or name in options.only]


def results_of(
    tasks: Sequence[Task], parser: argparse.ArgumentParser, options: argparse.Namespace
) -> list[Result]:
    options.contenders = list(dict.fromkeys(options.contenders))
    if not options.report and set(options.contenders) - set(WITHOUT_MODEL):
        try:
            _require_terms(options)
        except (OSError, ValueError) as error:
            parser.error(str(error))
    switch = KillSwitch()

    def results_for(task: Task) -> Iterator[Result]:
        for name in options.contenders:
            try:
                with switch.armed():
                    if result := None if switch.pulled else _result(task, name, options):
                        yield result
            except (HiveError, InstallError, OSError, msgspec.DecodeError) as error:
                # An outage counts neither for nor against a contender.
                print(f"{task.name} {name}: no result: {error}", file=sys.stderr, flush=True)

    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            return [result for results in pool.map(list, map(results_for, tasks)) for result in results]
        except KeyboardInterrupt:
            switch.pull()
            parser.exit(130, "Interrupted. Run the same command to go on.\n")


def show(results: Sequence[Result], tasks: Sequence[Task], options: argparse.Namespace) -> int:
    """Returns the exit status."""
    print(report(results, options.contenders))
    finished = [result.task for result in results]
    if unfinished := [task.name for task in tasks if finished.count(task.name) < len(options.contenders)]:
        print(f"\nUnfinished: {', '.join(unfinished)}.")
    return int(bool(unfinished))


def _require_terms(options: argparse.Namespace) -> None:
    if not (options.model and (options.base_url or "").startswith(("http://", "https://"))):
        raise ValueError(
            "these contenders need --model, and a --base-url that starts with http:// or https://"
        )
    if (
        any(name.startswith("hive") for name in options.contenders)
        and not (options.hive / "bin/hive").exists()
    ):
        raise ValueError(f"{options.hive} is no virtual environment with HIVE")
    terms = {"format": 2, "model": options.model, "reply_cap": options.reply_cap, "seconds": options.seconds}
    if not (record := options.out / "terms.json").exists():
        write_json(record, terms, point="benchmark")
    elif (earlier := json.loads(record.read_text())) != terms:
        raise ValueError(
            f"{options.out} holds a run on other terms: {earlier}. Repeat them, or choose another --out."
        )


def _result(task: Task, name: str, options: argparse.Namespace) -> Result | None:
    """The run is stored before it is judged, so that neither a failed judging nor amended tests buy it again."""
    folder = options.out / name / task.name
    # Beside the folder, since a peer can write inside it.
    run_file = folder.with_name(f"{task.name}.json")
    if not options.report and (name in WITHOUT_MODEL or not run_file.exists()):
        write_json(run_file, _run(task, name, folder, options), point="benchmark")
    if not run_file.exists():
        return None
    if (run := msgspec.json.decode(run_file.read_bytes(), type=Run)).terms != task.terms:
        raise Stopped(f"the task has changed since this run. Delete {run_file} to repeat it.")
    verdict_file = options.out / "verdicts" / name / f"{task.name}-{task.judging_terms(folder)}.json"
    if is_new := not verdict_file.exists():
        if options.report:
            return None
        write_json(verdict_file, task.judge(folder), point="benchmark")
    result = Result(task.name, name, run, msgspec.json.decode(verdict_file.read_bytes(), type=Verdict))
    if is_new:
        print(
            f"{task.name} {name}: {result.passed} of {result.verdict.total} tests",
            file=sys.stderr,
            flush=True,
        )
    return result


def _run(task: Task, name: str, folder: Path, options: argparse.Namespace) -> Run:
    remove_tree(folder)
    folder.mkdir(parents=True)
    installs, began = Installs(options.hive, options.peers), time.monotonic()
    with metered(
        Upstream(options.base_url or "", options.model, options.reply_cap, options.replies)
    ) as meter:
        job = Job(task.words, task.examples, task.files, folder, meter, installs, options.seconds or math.inf)
        claimed = task.contender(name)(job)
        seconds, waited = time.monotonic() - began, meter.model_seconds
    if name in WITHOUT_MODEL:
        return Run(task.terms)
    if not meter.calls or (meter.faults and not claimed):
        reason = next(iter([*meter.faults.values(), *job.notes]), "it got no reply from the model")
        raise Stopped(f"{reason} (see {folder})")
    with suppress(OSError, ValueError):
        seconds = cost_of(job).seconds  # the contender's process alone, without the harness's preparations
    own, load = max(seconds - waited, 0), os.getloadavg()[0]
    return Run(
        task.terms, options.model, claimed, meter.calls, meter.most_in_flight, seconds, own, load, job.notes
    )
