"""Three small projects of several files, built from a spec and judged by hidden tests."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.contenders import AGENTS, Installs, sandbox
from benchmarks.runs import Result, parser_for, results_for, results_of_all, table
from hive.workspace.sandbox import Policy, toolchain_paths

SPECS = Path(__file__).with_name("specs").resolve()
_TEST_SECONDS = 180
_EXAMPLES = """import doctest

EXAMPLES = '''
{text}
'''


def test_examples():
    examples = doctest.DocTestParser().get_doctest(EXAMPLES, {{}}, "examples", None, 0)
    assert not doctest.DocTestRunner().run(examples).failed
"""


@dataclass(frozen=True)
class Project:
    name: str
    hidden_tests: int  # a run that breaks off reports fewer

    @property
    def words(self) -> str:
        return (SPECS / self.name / "spec.md").read_text(encoding="utf-8").strip()

    @property
    def files(self) -> list[str]:
        named = re.findall(r"`(\w+/\w+\.py)`", self.words)
        return [str(Path(named[0]).with_name("__init__.py")), *named]

    @property
    def examples(self) -> dict[str, str]:
        return {"test_examples.py": _EXAMPLES.format(text=self.words[self.words.index(">>>") :])}

    def judge(self, tools: Path, project: Path) -> tuple[int, int]:
        """`tools` is an environment with pytest. The project's own test configuration has no say."""
        python, hidden = str(tools / "bin/python"), SPECS / self.name / "hidden.py"
        with tempfile.TemporaryDirectory() as folder:
            record = Path(folder, "report.xml")
            Path(folder, "test_hidden.py").write_bytes(hidden.read_bytes())
            readable = (*toolchain_paths(python), *([project] if project.exists() else []))
            sandbox().run(
                [python, "-m", "pytest", "-q", f"--junitxml={record}"],
                cwd=Path(folder),
                env={"PYTHONPATH": f"{project}:{project / 'src'}"},
                policy=Policy(writable=(Path(folder),), readable=readable, seconds=_TEST_SECONDS),
            )
            cases = list(ElementTree.parse(record).iter("testcase")) if record.exists() else []
        # Any child of a case is a failure, an error or a skip.
        return sum(len(case) == 0 for case in cases), self.hidden_tests


PROJECTS = (Project("splitter", 26), Project("cron", 31), Project("sheet", 29))


def report(results: Sequence[Result]) -> str:
    claims = {True: "done", False: "not done", None: "nothing"}
    rows = []
    for name in dict.fromkeys(result.contender for result in results):
        own = [result for result in results if result.contender == name]
        for label, part in (*((result.task, [result]) for result in own), ("all", own)):
            passed, total, calls, tokens = (
                sum(getattr(result, field) for result in part)
                for field in ("passed", "total", "calls", "tokens")
            )
            says = "" if label == "all" else claims[part[0].claimed]
            rows.append((name, label, says, f"{passed} of {total}", calls, f"{tokens:,}"))
    return table(("Contender", "Project", "Claims", "Hidden tests passed", "Model calls", "Tokens"), rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser, by_name = parser_for(__doc__, AGENTS, reply_cap=8192), {each.name: each for each in PROJECTS}
    parser.add_argument("--projects", nargs="+", choices=list(by_name), default=list(by_name))
    options = parser.parse_args(arguments)
    tools = Installs(options.hive, options.peers).peer("pytest")

    def run(name: str) -> list[Result]:
        return results_for(by_name[name], AGENTS, partial(by_name[name].judge, tools), options)

    print(report(results_of_all(run, options.projects, options)))


if __name__ == "__main__":
    main()
