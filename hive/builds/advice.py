"""What the user tells a build while it runs. It has a folder of its own, as another process holds the build's lock."""

import time

from filelock import FileLock

from hive.builds.checkpoint import Checkpoint
from hive.builds.store import Build
from hive.storage.files import write_json
from hive.storage.records import Record, read_record


class Advice(Record, kw_only=True):
    number: int  # from 1, through all versions
    time: float
    text: str


def add_advice(build: Build, text: str) -> None:
    (build.folder / "advice").mkdir(exist_ok=True)
    with FileLock(build.folder / "advice/lock"):
        number = max((each.number for each in read_advice(build)), default=0) + 1
        advice = Advice(number=number, time=time.time(), text=text)
        write_json(build.folder / f"advice/{number:04}.json", advice, point="advice")


def read_advice(build: Build, after: int = 0) -> list[Advice]:
    stored = (read_record(path, Advice) for path in sorted(build.folder.glob("advice/[0-9]*.json")))
    return [advice for advice in stored if advice.number > after]


def advice_for(build: Build, checkpoint: Checkpoint, version: int) -> list[str]:
    """What came too late for one version belongs to the next."""
    own, *later = checkpoint.versions[version - 1 :]
    given = read_advice(build, own.earlier_advice)
    return [each.text for each in given if not later or each.number <= later[0].earlier_advice]
