"""Race HIVE and mini-swe-agent, with one model, on tasks in SWE-bench's format. The withheld tests judge.

python -m benchmarks.race TASKS --base-url URL --model NAME --out DIR

TASKS is JSON Lines or a JSON list. Each task has:

    instance_id, base_commit, problem_statement
    repo           owner/name, found in --repositories as owner__name or name; or a path from the file
    test_patch     the withheld tests, as a diff against the base commit
    FAIL_TO_PASS   tests as their runner names them: a list, or one as a JSON string
    PASS_TO_PASS   likewise
    patch          the reference solution; optional

For a whole library, the base commit holds only documentation and a manifest.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.contenders import Installs
from benchmarks.entries import CONTENDERS, PATCH, Task
from benchmarks.results import Result
from benchmarks.runs import WITHOUT_MODEL, chosen, parser_for, results_of, show
from benchmarks.tasks import locate, read_instances
from hive.storage.files import write_atomic


def flaws(tasks: Sequence[Task], results: Sequence[Result]) -> Iterator[str]:
    must_fail = {task.name: task.instance.fail_to_pass for task in tasks}
    for result in results:
        failed = result.verdict.failed
        if result.contender == "reference" and failed:
            yield f"{result.task}: {len(failed)} tests fail with the reference, such as {failed[0]}"
        elif result.contender == "unchanged" and (idle := sorted(set(must_fail[result.task]) - set(failed))):
            yield f"{result.task}: {len(idle)} of FAIL_TO_PASS pass with no change, such as {idle[0]}"


def write_predictions(results: Sequence[Result], options: argparse.Namespace) -> None:
    """Work that a contender gave up on is not handed in."""
    for name in options.contenders:
        predictions = (
            {
                "instance_id": result.task,
                "model_name_or_path": name if name in WITHOUT_MODEL else f"{name}__{result.run.model}",
                "model_patch": ""
                if result.run.claimed is False
                else (options.out / name / result.task / PATCH).read_bytes().decode(errors="replace"),
            }
            for result in results
            if result.contender == name
        )
        lines = "".join(f"{json.dumps(each)}\n" for each in predictions)
        write_atomic(options.out / "predictions" / f"{name}.jsonl", lines, point="benchmark")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = parser_for(__doc__, list(CONTENDERS), usual=["hive", "hive-quick", "mini"])
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--repositories", type=Path, help="a folder of clones")
    parser.add_argument(
        "--check-tasks", action="store_true", help="ask no model; say which tasks are unsound"
    )
    parser.add_argument(
        "--predictions", action="store_true", help="write OUT/predictions/CONTENDER.jsonl too"
    )
    options = parser.parse_args(arguments)
    options.contenders = WITHOUT_MODEL if options.check_tasks else options.contenders
    try:
        instances = chosen(
            {each.instance_id: each for each in read_instances(options.tasks)}, parser, options
        )
        tasks = [Task(each, *locate(each, options.tasks.parent, options.repositories)) for each in instances]
    except (OSError, ValueError) as error:
        parser.error(f"{options.tasks}: {error}")
    # What the harness sets up stays out of the user's own cache.
    os.environ["HIVE_CACHE_DIR"] = str(Installs(options.hive, options.peers).cache)
    results = results_of(tasks, parser, options)
    if options.predictions:
        write_predictions(results, options)
    status = show(results, tasks, options)
    if unsound := list(flaws(tasks, results)):
        print("\nUnsound tasks:", *unsound, sep="\n- ")
    return status or int(bool(unsound))


if __name__ == "__main__":
    sys.exit(main())
