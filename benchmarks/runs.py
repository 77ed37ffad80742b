"""What the quality benchmarks share: their options, and results that are kept one run at a time."""

import argparse
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from benchmarks.contenders import Contender, Installs, Job
from benchmarks.meter import Upstream, metered
from hive.storage.files import remove_tree, write_atomic

T = TypeVar("T")


class Task(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def words(self) -> str: ...
    @property
    def examples(self) -> Mapping[str, str]: ...
    @property
    def files(self) -> Sequence[str]: ...


@dataclass(frozen=True)
class Result:
    task: str
    contender: str
    claimed: bool | None  # whether the contender said that it was done
    passed: int
    total: int
    tokens: int
    calls: int
    reused: int
    tokens_by_role: dict[str, int]
    seconds: float
    load: float

    @property
    def solved(self) -> bool:
        return self.passed == self.total


def add_installs(parser: argparse.ArgumentParser) -> None:
    place = lambda text: Path(text).expanduser().resolve()  # noqa: E731
    parser.add_argument("--hive", type=place, default=sys.prefix, help="the virtual environment with HIVE")
    parser.add_argument(
        "--peers", type=place, default="~/.cache/hive-peers", help="where peers are installed"
    )


def parser_for(description: str | None, contenders: Iterable[str], reply_cap: int) -> argparse.ArgumentParser:
    names = list(contenders)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--base-url", required=True, help="Chat Completions; a key goes in BENCHMARK_API_KEY")
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True, help="results; the same command goes on from them")
    parser.add_argument("--contenders", nargs="+", choices=names, default=names)
    parser.add_argument("--reply-cap", type=int, default=reply_cap, help="tokens")
    parser.add_argument("--seconds", type=float, default=1800, help="an agent's time for one task")
    parser.add_argument("--replies", type=Path, help="store replies here, and reuse them")
    parser.add_argument("--report", action="store_true", help="run nothing; report what is finished")
    parser.add_argument("--jobs", type=int, default=1, help="tasks at a time")
    add_installs(parser)
    return parser


def results_of_all(
    run: Callable[[T], list[Result]], tasks: Iterable[T], options: argparse.Namespace
) -> list[Result]:
    _require_same_terms(options.out.resolve(), options)
    with ThreadPoolExecutor(max(options.jobs, 1)) as pool:
        return [result for results in pool.map(run, list(tasks)) for result in results]


def results_for(
    task: Task,
    contenders: Mapping[str, Contender],
    judge: Callable[[Path], tuple[int, int]],
    options: argparse.Namespace,
) -> list[Result]:
    """Every chosen contender's result, or none: a report compares them on the same tasks."""
    out, results = options.out.resolve(), []
    for name in options.contenders:
        folder = out / name / task.name
        record = folder.with_name(f"{task.name}.json")
        if not record.exists():
            if options.report:
                return []
            result = _run(task, name, contenders[name], judge, folder, options)
            write_atomic(record, json.dumps(asdict(result)), point="benchmark")
            progress = f"{result.passed} of {result.total}, {result.tokens} tokens, {result.seconds:.0f} s"
            print(f"{task.name} {name}: {progress}", file=sys.stderr, flush=True)
        results.append(Result(**json.loads(record.read_text())))
    return results


def _require_same_terms(out: Path, options: argparse.Namespace) -> None:
    terms = {"format": 1, "model": options.model, "reply_cap": options.reply_cap, "seconds": options.seconds}
    if not (record := out / "terms.json").exists():
        write_atomic(record, json.dumps(terms), point="benchmark")
    elif (earlier := json.loads(record.read_text())) != terms:
        sys.exit(f"{out} holds a run on other terms: {earlier}. Repeat them, or choose another --out.")


def _run(
    task: Task,
    name: str,
    contender: Contender,
    judge: Callable[[Path], tuple[int, int]],
    folder: Path,
    options: argparse.Namespace,
) -> Result:
    remove_tree(folder)
    folder.mkdir(parents=True)
    installs, began = Installs(options.hive, options.peers), time.monotonic()
    with metered(Upstream(options.base_url, options.model, options.reply_cap, options.replies)) as meter:
        job = Job(task.words, task.examples, task.files, folder, meter, installs, options.seconds)
        claimed = contender(job)
        seconds, faults = time.monotonic() - began, list(meter.faults)
    if faults or not meter.calls:
        # An outage is no result.
        reason = faults[0] if faults else f"it got no reply from the model (see {folder})"
        sys.exit(f"{task.name} {name}: {reason}. Run the same command to go on.")
    by_role: Counter[str] = Counter()
    for call in meter.calls:
        by_role[call.role] += call.prompt_tokens + call.reply_tokens
    passed, total = judge(job.project)
    calls, reused = len(meter.calls), sum(call.reused for call in meter.calls)
    return Result(
        task.name,
        name,
        claimed,
        passed,
        total,
        meter.tokens,
        calls,
        reused,
        dict(by_role),
        seconds,
        os.getloadavg()[0],
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))
