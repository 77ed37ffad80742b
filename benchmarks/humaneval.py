"""Single functions from a file in HumanEval's format, judged by its hidden tests."""

import ast
import doctest
import gzip
import json
import re
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import httpx2

from benchmarks.contenders import AGENTS, Contender, Job, sandbox
from benchmarks.results import Verdict
from benchmarks.runs import chosen, parser_for, positive, results_of, show
from hive.errors import Stopped
from hive.recipes.cache import digest
from hive.settings.schema import Settings
from hive.workspace.sandbox import Policy, toolchain_paths

FILE = "solution.py"
TRIES = 1 + Settings().orchestrator.small_model_retries  # as many as HIVE has attempts
_RETRY_TEMPERATURE = 0.7
_TEST_SECONDS = 30
_EXAMPLES = """import doctest

import solution


def test_examples():
    examples = doctest.DocTestParser().get_doctest({text!r}, dict(vars(solution)), "examples", None, 0)
    assert not doctest.DocTestRunner().run(examples).failed
"""


@dataclass(frozen=True)
class Problem:
    task_id: str
    prompt: str
    entry_point: str
    canonical_solution: str
    test: str
    files = (FILE,)

    @property
    def name(self) -> str:
        return re.sub(r"\W", "-", self.task_id)

    @property
    def words(self) -> str:
        return f"Write this Python function in {FILE}.\n\n```python\n{self.prompt.strip()}\n```"

    @property
    def docstring(self) -> str:
        functions = (node for node in ast.parse(self.prompt).body if isinstance(node, ast.FunctionDef))
        return (
            next((ast.get_docstring(node) for node in functions if node.name == self.entry_point), "") or ""
        )

    @property
    def examples(self) -> dict[str, str]:
        return {"test_examples.py": _EXAMPLES.format(text=self.docstring)}

    @property
    def terms(self) -> str:
        return digest(self.prompt)

    def judging_terms(self, folder: Path) -> str:
        return digest(self.test)

    def contender(self, name: str) -> Contender:
        return AGENTS.get(name) or partial(BASELINES[name], self)

    def is_fair(self) -> bool:
        """It has `>>>` examples, and its own reference solution passes them."""
        try:
            examples = doctest.DocTestParser().get_examples(self.docstring)
        except (SyntaxError, ValueError):
            return False
        return bool(examples) and passes_examples(self.examples, self.prompt + self.canonical_solution)

    def judge(self, folder: Path) -> Verdict:
        # The tests may call the prompt's helpers, which a solution need not have kept.
        script = (
            f"{self.prompt}\nfrom solution import {self.entry_point}\n{self.test}\ncheck({self.entry_point})"
        )
        is_right = (folder / "project" / FILE).is_file() and runs_to_the_end(script, folder / "project")
        return Verdict(total=1, failed=[] if is_right else ["check"])


def runs_to_the_end(script: str, project: Path) -> bool:
    """Status 0 is not enough, since the code under test may exit."""
    mark = secrets.token_hex(8)
    finished = sandbox().run(
        [sys.executable, "-B", "-"],
        stdin=f"{script}\nprint({mark!r})",
        cwd=project,
        env={},
        policy=Policy(readable=(project, *toolchain_paths(sys.executable)), seconds=_TEST_SECONDS),
    )
    return finished.ok and mark in finished.stdout


def passes_examples(examples: dict[str, str], code: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, FILE).write_text(code, encoding="utf-8")
        return runs_to_the_end("\n".join([*examples.values(), "test_examples()"]), Path(folder))


def read_problems(path: Path) -> list[Problem]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
        records = [json.loads(line) for line in lines if line.strip()]
    return [Problem(*(record[name] for name in Problem.__match_args__)) for record in records]


def samples(problem: Problem, job: Job) -> Iterator[str]:
    """One greedy reply, then fresh ones. Each follows the prompt, so that imports and helpers are there."""
    request = {"model": job.meter.upstream.model, "messages": [{"role": "user", "content": job.words}]}
    temperature = 0.0
    while True:
        body = request | {"temperature": temperature}
        try:
            response = httpx2.post(
                f"{job.meter.url}/chat/completions", json=body, timeout=None, trust_env=False
            )
            text = response.raise_for_status().json()["choices"][0]["message"]["content"] or ""
        except (httpx2.HTTPError, ValueError, LookupError) as error:
            raise Stopped(f"{job.meter.upstream.url} gave no reply: {error}") from None
        blocks = re.findall(r"```[^\n]*\n(.*?)(?:```|\Z)", text, re.DOTALL) or [text]
        code = next((block for block in blocks if f"def {problem.entry_point}" in block), blocks[0])
        yield f"{problem.prompt}\n{code}"
        temperature = _RETRY_TEMPERATURE


def plain(problem: Problem, job: Job) -> None:
    _deliver(job, next(samples(problem, job)))


def retry(problem: Problem, job: Job) -> bool:
    for code in islice(samples(problem, job), TRIES):
        if passes_examples(problem.examples, code):
            _deliver(job, code)
            return True
    return False


def _deliver(job: Job, code: str) -> None:
    job.project.mkdir()
    (job.project / FILE).write_text(code, encoding="utf-8")


BASELINES: dict[str, Callable[[Problem, Job], bool | None]] = {"plain": plain, "retry": retry}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = parser_for(__doc__, [*BASELINES, *AGENTS], usual=[*BASELINES, "hive"], reply_cap=600)
    parser.add_argument("data", type=Path, help="a .jsonl or .jsonl.gz file")
    parser.add_argument(
        "--tasks", type=positive, default=24, help="the first N whose examples pass on their reference"
    )
    parser.add_argument("--skip", type=int, default=0, help="leave out so many such tasks first")
    options = parser.parse_args(arguments)
    try:
        problems = read_problems(options.data)
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        parser.error(f"{options.data} is not a file in HumanEval's format: {error!r}")
    fair, first = (
        filter(Problem.is_fair, chosen({each.name: each for each in problems}, parser, options)),
        max(options.skip, 0),
    )
    if not (problems := list(islice(fair, first, first + options.tasks))):
        parser.error("no task in that range has examples that pass on its reference")
    return show(results_of(problems, parser, options), problems, options)


if __name__ == "__main__":
    sys.exit(main())
