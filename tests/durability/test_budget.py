"""The caps, judged by what the server billed rather than by what HIVE counted."""

import re
import signal
import threading

import pytest
from genai_prices import Usage, calc_price

from tests.support.server import Cut, ModelServer, Say
from tests.support.team import IDEA, Team, asked, flags, hive, modules

PRICED = "gpt-5.4-mini"
CODER_TOKENS = 8000


@pytest.fixture(autouse=True)
def known_allowances(hermes_home):
    for role in ("architect", "planner", "tester", "coder", "reviewer"):
        (folder := hermes_home / "hive/agents" / role).mkdir(parents=True)
        (folder / "model.yaml").write_text("max_tokens: 8192\n")


class Biller:
    """A team whose coders write at length, and are cut off where their allowance ends."""

    def __init__(self, team):
        self.team, self.calls = team, []

    def __call__(self, seen):
        text, wanted = self.team(seen), CODER_TOKENS if seen.role == "coder" else 100
        allowed = min(wanted, allowance(seen))
        self.calls.append((read := len(seen.text) // 4, allowed))
        if allowed < wanted:
            return Say(text[:20], stop="length", input_tokens=read, output_tokens=allowed)
        return Say(text, input_tokens=read, output_tokens=wanted)

    @property
    def tokens(self):
        return sum(map(sum, self.calls))

    @property
    def usd(self):
        usages = (Usage(input_tokens=read, output_tokens=written) for read, written in self.calls)
        return float(sum(calc_price(usage, PRICED).total_price for usage in usages))


def allowance(seen):
    return seen.body.get("max_tokens") or seen.body["max_completion_tokens"]


def suggestion(ran):
    return re.search(r"`hive resume (--budget-\w+) ([\d.]+)`", ran.stderr).groups()


@pytest.mark.parametrize(
    ("model", "unit", "caps"),
    [("scripted", "tokens", [100, 1500, 22_000, 22_000]), (PRICED, "usd", [0.0001, 0.003, 0.09, 0.09])],
)
@pytest.mark.heavy
def test_a_cap_holds_across_three_workers_and_resumes(model, unit, caps):
    with ModelServer(biller := Biller(Team(**modules(A="", B="", C="")))) as server:
        command = ("build", IDEA, "--yes", *flags(server), "--model", model)
        for cap in caps:
            ran = hive(*command, f"--budget-{unit}", cap)
            assert ran.status == 4 and "has no room for the next call" in ran.stderr, ran.output
            assert getattr(biller, unit) <= cap and ran.json["tokens"] == biller.tokens
            command = ("resume", "--json")
        assert [task["attempts"] for task in ran.json["tasks"]] == [1, 1, 1]
        assert len(asked(server, "coder")) >= 2
        assert hive("resume").status == 4, "the cap is kept without the flag"
        flag, cap = suggestion(ran)
        ran = hive("resume", "--json", flag, cap)
    assert ran.status == 0 and getattr(biller, unit) <= float(cap)
    assert [task["attempts"] for task in ran.json["tasks"]] == [1, 1, 1]
    assert ran.json["tokens"] == biller.tokens
    assert ran.json["usage"]["usd"] == pytest.approx(biller.usd if model == PRICED else 0)


def test_three_calls_in_flight_together_stay_within_the_cap():
    together, scripts = threading.Barrier(3, timeout=120), modules(A="", B="", C="", D="")

    def coder(seen):
        if seen.task != "TD":
            together.wait()
        return scripts["coder"](seen)

    with ModelServer(biller := Biller(Team(**scripts | {"coder": coder}))) as server:
        ran = hive("build", IDEA, "--yes", *flags(server), "--budget-tokens", 35_000)
    assert ran.status == 4 and 3 * CODER_TOKENS < biller.tokens <= 35_000


def test_an_unpriced_model_is_said_to_be_so_and_the_token_cap_holds():
    with ModelServer(biller := Biller(Team())) as server:
        ran = hive("build", IDEA, "--yes", *flags(server), "--budget-usd", 2, "--budget-tokens", 6000)
    assert "scripted has no known price" in ran.stderr and "6,000 tokens holds" in ran.stderr
    assert ran.status == 4 and ran.json["usage"]["unpriced_tokens"] == biller.tokens <= 6000


def test_a_crash_loop_cannot_pass_the_cap(forks):
    billed = []

    def kill_the_caller(seen):
        billed.append(len(seen.text) // 4 + allowance(seen))
        fork.signal(signal.SIGKILL)
        return "Nobody reads this."

    with ModelServer(kill_the_caller) as server:
        fork = forks.start("build", IDEA, "--yes", *flags(server), "--budget-tokens", 12_000)
        while (ran := fork.finish()).status == -signal.SIGKILL and len(billed) < 5:
            fork = forks.start("resume")
    assert ran.status == 4 and "cut off count at their worst case" in ran.stderr
    assert len(billed) >= 2 and sum(billed) <= 12_000


def test_replies_that_break_off_cannot_pass_the_cap():
    with ModelServer(lambda seen: Cut()) as server:
        ran = hive("build", IDEA, "--yes", *flags(server), "--budget-tokens", 12_000)
    assert ran.status == 4 and "--budget-tokens" in ran.stderr
    assert sum(len(seen.text) // 4 + allowance(seen) for seen in server.requests) <= 12_000


def test_a_server_that_counts_more_than_expected_is_believed_after_a_resume_too():
    team = Team()
    with ModelServer(lambda seen: Say(team(seen), input_tokens=10_000, output_tokens=50)) as server:
        assert hive("build", IDEA, "--yes", *flags(server), "--budget-tokens", 15_000).status == 4
        ran = hive("resume", "--json", "--budget-tokens", 18_000)
    assert (ran.status, ran.json["tokens"]) == (4, 10_050)
