"""The files of a real workspace, against their published schemas."""

import json
from fnmatch import fnmatch

import pytest
from jsonschema import Draft202012Validator

from hive.builds.advice import add_advice
from hive.builds.store import Build
from hive.orchestrator.protocol import schemas
from hive.storage.records import FORMAT
from tests.support.team import hive


def test_every_file_has_a_format_and_fits_its_schema(finished):
    add_advice(Build(finished), "Be brief.")
    validators = {pattern: Draft202012Validator(schema) for pattern, schema in schemas().items()}
    names = {str(path.relative_to(finished)) for path in finished.rglob("*") if path.is_file()}
    used = set()
    for name in (name for name in names if not name.startswith("repo.git/") and not name.endswith("lock")):
        record = name.removeprefix("spare/").removesuffix(".bak")
        pattern = next((pattern for pattern in validators if fnmatch(record, pattern)), None)
        assert pattern, f"{name} has no schema"
        content = json.loads((finished / name).read_text())
        validators[pattern].validate(content)
        assert content["format"] == FORMAT
        assert not validators[pattern].is_valid(content | {"format": "one"})
        used.add(pattern)
    assert used == validators.keys()


@pytest.mark.parametrize(
    "pattern", ["checkpoint.json", "request.json", "budget.json", "tasks/*", "results/*", "audit/*-model-*"]
)
def test_a_newer_format_is_refused_and_left_as_it_is(halfway, pattern):
    (path := next(halfway.glob(pattern))).write_text(newer := json.dumps({"format": FORMAT + 1}))
    ran = hive("resume")
    assert ran.status == 1 and ran.stderr.splitlines()[1:] == [
        f"hive: {path} was written by a newer HIVE. Run `hive upgrade`."
    ]
    assert path.read_text() == newer
    assert hive("list").status == 0
