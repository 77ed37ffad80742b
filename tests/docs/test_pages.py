"""Each page's examples run, in order. The model is scripted; git and the sandbox are real."""

import os
import sys
from pathlib import Path

import pytest

from hive.settings.load import load_settings
from tests.docs.exemptions import exemption
from tests.docs.pages import PAGES, examples
from tests.docs.reader import Author, Reader
from tests.durability.scenario import use_light_runner
from tests.support.server import ModelServer
from tests.support.team import configure

# A build takes about a second of CPU. The default run still parses these pages' commands.
SLOW = ("docs/models.md", "docs/recovery.md")
HEAVY = ("docs/api.md", "docs/evidence.md", "docs/first-change.md", "docs/roles.md", "docs/verify.md")
MARKS = dict.fromkeys(SLOW, pytest.mark.slow) | dict.fromkeys(HEAVY, pytest.mark.heavy)


def runnable(page):
    return [each for each in examples(page) if not (exemption(each) or each.is_for_contributors)]


@pytest.fixture
def light_python(hermes_home, tmp_path, monkeypatch):
    """Nothing is installed, but a `$ python …` example still needs that name on PATH."""
    use_light_runner(hermes_home)
    (folder := tmp_path / "bin").mkdir()
    (folder / "python").symlink_to(Path(sys._base_executable).resolve())
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    configure(hermes_home, sandbox={"readable": [*load_settings().sandbox.readable, str(folder)]})


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=MARKS.get(page, ())) for page in PAGES if runnable(page)],
)
def test_a_reader_can_follow(page, light_python, hermes_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    with ModelServer(author := Author()) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
        configure(
            hermes_home, model={"model": "scripted", "base_url": server.url}, memory={"backend": "tfidf"}
        )
        reader = Reader(page, author, server.url)
        for example in runnable(page):
            print(f"Following {example}")
            reader.follow(example)
        reader.check_profiles()
