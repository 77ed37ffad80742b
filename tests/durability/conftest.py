import json
import os
import pickle
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from hive.storage import faults
from tests.durability.scenario import CHANGE, IDEA, delivered, scripted, use_light_runner
from tests.support.server import ModelServer, Status
from tests.support.team import brief, flags, hive


@pytest.fixture(autouse=True)
def light(hermes_home, monkeypatch):
    monkeypatch.setattr(faults, "_visits", {})
    use_light_runner(hermes_home)


@pytest.fixture
def unflushed():
    """Here, writes do reach the disk."""


@dataclass
class History:
    halfway: Path  # a home whose build has stopped before the last task's review
    finished: Path  # the same, after a resume, a change and a rollback
    first_version: dict
    second_version: dict


@pytest.fixture(scope="session")
def history(shared_folder, programs):
    """Made by whichever worker needs it first."""
    with FileLock(shared_folder / "history.lock"):
        if not (saved := shared_folder / "history.pickle").exists():
            folder = Path(tempfile.mkdtemp(prefix="history", dir=shared_folder))
            saved.write_bytes(pickle.dumps(vars(_make_history(folder, programs))))
        return History(**pickle.loads(saved.read_bytes()))


def _make_history(folder, programs):
    """The scenario, with a dialogue before it and a stop in it."""
    refusals = [Status(401)]

    def answer(seen):
        if seen.role == "architect" and "Capitals." not in seen.text and CHANGE not in seen.text:
            return json.dumps(brief(questions=["Which case?"]))
        return refusals.pop() if (seen.role, seen.task) == ("reviewer", "TD") and refusals else scripted(seen)

    with pytest.MonkeyPatch.context() as patch, ModelServer(answer) as server:
        for name in list(os.environ):
            patch.delenv(name)
        patch.setenv("HERMES_HOME", str(home := folder / "finished"))
        patch.setenv("PATH", str(programs))
        use_light_runner(home)
        assert hive("build", IDEA, *flags(server)).status == 3
        assert hive("resume", "--answer", "Capitals.").status == 3
        assert (ran := hive("resume", "--answer", "yes")).status == 4, ran.output
        shutil.copytree(home, folder / "halfway")
        project = hive("resume", "--json").project
        first = delivered(project)
        assert (ran := hive("change", CHANGE, "--yes")).status == 0, ran.output
        second = delivered(project)
        assert hive("rollback").status == 0
    return History(folder / "halfway", home, first, second)


def _workspace_of_copy(source, home):
    shutil.copytree(source, home, dirs_exist_ok=True)
    return next(home.glob("hive/workspaces/*"))


@pytest.fixture
def halfway(history, hermes_home):
    return _workspace_of_copy(history.halfway, hermes_home)


@pytest.fixture
def finished(history, hermes_home):
    """For reading only: its project is shared."""
    return _workspace_of_copy(history.finished, hermes_home)
