"""Someone who follows one page from top to bottom, in a fresh home."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from hive.builds.store import all_builds
from hive.engines.records import load_engines
from hive.entry.inputs import parse_brief
from hive.recipes.saved import parse_recipe
from hive.recipes.stacks import load_stacks
from hive.roles import schemas
from hive.roles.profiles import load_roles
from hive.roles.replies.objects import read_json
from hive.settings.load import load_settings
from hive.settings.paths import hermes_home, settings_file
from hive.tools.catalog import choose
from hive.tools.mcp.record import read_record
from tests.docs.pages import examples
from tests.support.team import IDEA, Team, brief, files, git, hive, plan, task
from tests.support.upkeep import write

# An idea's examples become checks, so the scripted Coder has to know each function that has some.
SOLUTIONS = {
    "count_vowels": {
        "vowels.py": "def count_vowels(text):\n    return sum(each in 'aeiou' for each in text.lower())\n"
    },
    "slugify": {
        "slug.py": "import re\nimport sys\n\n\ndef slugify(text):\n"
        "    return '-'.join(re.findall(r'\\w+', text.lower()))\n\n\n"
        "if __name__ == '__main__':\n    print(slugify(sys.argv[1]))\n"
    },
}
_REPLIES = {
    "architect": schemas.BRIEF,
    "planner": schemas.PLAN,
    "reviewer": schemas.OPINION,
    "dispute": schemas.DISPUTE,
}
_NEED_NO_BUILD = ("build", "init", "agents", "recipe", "verify", "ask")
_WAITING = 3
_MODULE = "def value():\n    return 1\n"


class Author:
    """A team that meets any request with one more module."""

    def __init__(self):
        self.name, self._requests = "calc", 0

    def make_change(self, repository, branch):
        """What the next request asks for, as someone else's work: on the branch, or else not committed."""
        write(repository / f"part{self._requests + 1}.py", _MODULE)
        if branch:
            for arguments in (["switch", "-qc", branch], ["add", "."], ["commit", "-qm", "Work"]):
                git(repository, *arguments)

    def __call__(self, seen):
        if seen.role == "doctor" or not seen.role:
            return "OK"
        if seen.role == "guide":
            return "See old.py:1."
        self._requests += seen.role == "architect"
        module = f"part{self._requests}"
        test = f"from {module} import value\n\n\ndef test_value():\n    assert value() == 1\n"
        code = {f"{module}.py": _MODULE}
        for name, solution in SOLUTIONS.items():
            code |= solution if f">>> {name}(" in seen.text else {}
        return Team(
            architect=brief(f"{module} has a value", name=self.name),
            planner=plan(task(module=module, files=list(code))),
            tester=files({f"tests/test_{module}.py": test}),
            coder=files(code),
        )(seen)


class Reader:
    def __init__(self, page, author, url):
        self._author, self._url, self._names = author, url, {"__name__": "__main__"}
        merged = [
            each.words[-1] for each in examples(page) if each.program == "git" and "merge" in each.words
        ]
        self._branch = merged[0].removeprefix("hive/") if merged else ""
        ideas = [each.text for each in examples(page) if _is_idea(each)]
        write(Path("spec.md"), ideas[0] if ideas else IDEA)

    def follow(self, example):
        if example.program == "hive":
            self._hive(example.words[1:])
        elif example.program == "git":
            words = [str(Path(word).expanduser()) if word[0] == "~" else word for word in example.words]
            subprocess.run(words, check=True)
        elif example.words[:2] == ["python", "-c"]:
            exec(example.words[2], {})
        elif example.language == "python":
            exec(compile(example.text, str(example), "exec"), self._names)
        elif example.text.startswith("stateDiagram"):
            assert example.text.strip() == hive("graph").stdout.strip()
        elif example.language == "toml":
            parse_recipe(example.text, str(example))
        elif example.language == "json":
            _load_json(example.text)
        elif found := re.match(r"(?:#|<!--) \$HERMES_HOME/(\S+)", example.text):
            write(hermes_home() / found[1], example.text)
        elif example.text.split()[0] in _REPLIES:
            for role, reply in re.findall(r"^(\w+) +(.*(?:\n .*)*)", example.text, re.MULTILINE):
                read_json(reply, _REPLIES[role])
        elif example.language != "text":  # a sample of output, or the idea that is in spec.md
            pytest.fail(f"Nothing runs {example}. Teach tests/docs/reader.py, or add it to exemptions.py.")

    def check_profiles(self):
        """Comes last, as a role takes two files."""
        settings = load_settings(pytest.fail)
        for role in load_roles(settings, pytest.fail).values():
            choose(role.tools, settings)

    def _hive(self, words):
        if words[0] not in _NEED_NO_BUILD and not all_builds():
            self._hive(["build", IDEA, "--yes"])
        words = [all_builds()[-1].id if word == "BUILD" else word for word in words]
        stdin, self._author.name = None, "calc"
        if "<" in words:
            stdin, words = Path(words[-1]).read_text(), words[:-2]
        if "--base-url" in words:
            words[words.index("--base-url") + 1] = self._url
        if words[0] == "recipe":
            _repository(Path(words[1]).expanduser(), Makefile="test:\n\ttrue\n")
        if "--in" in words:
            repository = _repository(Path(words[words.index("--in") + 1]).expanduser())
            self._author.name = self._branch or repository.name
            if words[0] == "verify":
                branch = words[words.index("--head") + 1] if "--head" in words else ""
                self._author.make_change(repository, branch)
        ran = hive(*words, stdin=stdin)
        if ran.status == _WAITING:
            ran = hive("resume", "--answer", "yes")
        assert ran.status == 0, f"hive {' '.join(words)}\n{ran.output}"
        if "--json" in words:
            assert ran.json


def _is_idea(example):
    return example.language == "text" and "\n>>> " in example.text


def _repository(folder, **more):
    if folder.exists():
        return folder
    for name, text in {"old.py": "OLD = 1\n", **more}.items():
        write(folder / name, text)
    for arguments in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"]):
        git(folder, *arguments)
    return folder


def _load_json(text):
    document = json.loads(text)
    if "requirements" in document:
        assert parse_brief("brief.json", text).requirements == document["requirements"]
    elif "mcpServers" in document:
        for server in document["mcpServers"].values():
            assert server["command"] == "hive" and hive(*server["args"], "--help").status == 0
    else:
        before = settings_file().read_bytes()
        write(settings_file(), text)
        settings = load_settings(pytest.fail)
        write(settings_file(), before)
        load_engines(settings, pytest.fail)
        load_stacks(settings, pytest.fail)
        for name, record in settings.mcp_servers.items():
            read_record(name, record, Path.cwd())
