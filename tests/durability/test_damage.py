"""Files of a workspace that have been cut short, overwritten, deleted or edited."""

import json
import shutil

import pytest

from tests.durability.scenario import Witness, delivered, module, scripted
from tests.support.server import ModelServer
from tests.support.team import files, flags, hive

HARMS = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "garbage": lambda path: path.write_bytes(b"\xff\x00" * 100),
    "deleted": lambda path: path.unlink(),
    "another shape": lambda path: path.write_text("[]"),
}
RECORDS = ("request.json", "project_brief.json", "briefs/*", "tasks/*", "results/*", "reviews/*")


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def resumed(answer=None):
    with ModelServer(answer or Witness()) as server:
        return hive("resume", *flags(server)), [seen.role for seen in server.requests]


@pytest.mark.parametrize(
    "harm", [*HARMS.values(), lambda path: edit(path, state="DONE")], ids=[*HARMS, "DONE"]
)
def test_a_damaged_checkpoint_reads_as_it_was(halfway, harm):
    before = hive("status", "--json").json
    harm(halfway / "checkpoint.json")
    assert hive("status", "--json").json == before and before["state"] == "EXECUTING"


def test_a_resume_rebuilds_the_checkpoint_and_says_so_once(halfway, history):
    edit(halfway / "checkpoint.json", state="DONE")
    ran, roles = resumed()
    assert ran.stderr.count("rebuilt it from the audit trail") == 1
    assert roles == ["reviewer", "verifier"] and delivered(ran.project) == history.first_version
    assert "rebuilt" not in hive("resume").stderr


def test_every_record_is_restored_from_its_spare(halfway, history):
    records = {path: path.read_bytes() for pattern in RECORDS for path in halfway.glob(pattern)}
    before = hive("status", "--json").json
    for harm in HARMS.values():
        for path, content in records.items():
            path.write_bytes(content)
            harm(path)
        assert hive("status", "--json").json == before
        assert hive("log").status == 0
    ran, roles = resumed()
    assert ran.stderr.count("restored it from its spare copy") == len(records)
    assert {path: path.read_bytes() for path in records} == records
    assert roles == ["reviewer", "verifier"] and delivered(ran.project) == history.first_version


@pytest.mark.parametrize(
    "name", ["request.json", "tasks/TD.2.json", "results/TA-1.json", "reviews/TA-1.json"]
)
def test_a_record_that_is_damaged_twice_is_named_and_can_be_put_back(halfway, name):
    for path in (halfway / name, halfway / f"spare/{name}.bak"):
        HARMS["truncated"](path)
    ran, roles = resumed()
    assert ran.status and roles == [] and ran.stderr.count("hive: ") == 1
    assert f"{halfway / name} is missing or damaged" in ran.stderr
    assert json.loads((halfway / "checkpoint.json").read_text())["state"] == "EXECUTING"


@pytest.mark.parametrize("harm", [HARMS["garbage"], lambda path: edit(path, data=7)])
def test_a_gap_in_the_trail_matters_only_without_a_checkpoint(halfway, harm):
    harm(event := sorted(halfway.glob("audit/*-transition.json"))[5])
    assert hive("status").status == hive("log", "--full").status == 0
    (halfway / "checkpoint.json").unlink()
    for command in ("resume", "status", "replay"):
        ran = hive(command)
        assert (
            ran.status == 1 and ran.stderr.count("\n") == 2 and f"Event {int(event.name[:6])} " in ran.stderr
        )
    assert hive("list").status == 0


def test_a_lost_trail_frees_no_money_and_keeps_accepted_work(halfway, history):
    spent = hive("status", "--json").json["tokens"]
    shutil.rmtree(halfway / "audit")
    (halfway / "budget.json").unlink()
    assert "is missing or damaged" in hive("replay").stderr
    ran, roles = resumed()
    assert (
        roles == ["tester", "coder", "reviewer", "verifier"]
        and delivered(ran.project) == history.first_version
    )
    assert ran.json["tokens"] > spent


def test_gates_that_judged_a_lost_reply_do_not_vouch_for_its_replacement(halfway):
    HARMS["truncated"](lost := next(halfway.glob("audit/*-model-p2.TD.a1.coder.1.json")))
    assert lost.name in hive("log").stderr
    replies = [files({"mD.py": module("D")}), files({"mD.py": module("wrong")})]
    ran, roles = resumed(lambda seen: replies.pop() if seen.role == "coder" else scripted(seen))
    assert ran.status == 0 and roles == ["coder", "coder", "reviewer", "verifier"]
