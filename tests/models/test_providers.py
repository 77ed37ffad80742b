"""Each provider's stand-in, through the real SDK: the doctor's probe, and a whole build."""

import json
from types import SimpleNamespace

import pytest

from hive.builds.advice import add_advice
from hive.builds.store import all_builds
from hive.models import clients
from hive.models.types import Capabilities
from tests.report.pages import report
from tests.support import providers
from tests.support.providers import KEY, allowance
from tests.support.server import ModelServer, Say, Status
from tests.support.team import ADD, IDEA, WRONG_ADD, Team, asked, brief, build, configure, files, hive, plan

NEEDS = ("tools", "schema", "streaming", "usage")
IN_EVERY_RUN = (providers.Anthropic,)


def examinee(seen):
    if not seen.tool_names:
        return '{"answer": 42}'
    if seen.tool_results:
        return str(2 * int(seen.tool_results[0]))
    return Say(calls=[("count_stock", {"part": "bolts"})])


def coder(seen):
    rounds = {
        0: [("file_write", {"path": "calc.py", "content": WRONG_ADD}), ("file_read", {"path": "calc.py"})],
        2: [("file_write", {"path": "calc.py", "content": ADD})],
    }
    calls = rounds.get(len(seen.tool_results))
    return Say(calls=calls) if calls else "Done."


def probed(*flags):
    ran = hive("doctor", "--probe", "--yes", "--json", *flags)
    assert KEY not in ran.output and "127.0.0.1" not in ran.output
    return [(check["check"], check["status"], check["detail"]) for check in ran.json["checks"]]


def statuses(checks):
    return {name: status for name, status, _ in checks}


@pytest.mark.parametrize("provider", providers.ALL)
def test_the_probe_passes(provider, hermes_home, monkeypatch):
    with provider(examinee) as server:
        configure(hermes_home, model={"model": server.chosen(monkeypatch), "reasoning_effort": "minimal"})
        checks = probed()
    assert server.rejections == [] and len(server.requests) == 3
    assert {status for _, status, _ in checks} <= {"ok", "skip"}, checks
    assert [statuses(checks)[need] for need in NEEDS] == ["ok"] * 4
    assert statuses(checks)["thinking"] == ("skip" if provider is providers.Mistral else "ok")
    assert checks[-1][2].startswith(f"{server.billed:,} tokens")
    assert "skip_thought" not in json.dumps([seen.body for seen in server.requests])


@pytest.mark.parametrize(
    "provider",
    [each if each in IN_EVERY_RUN else pytest.param(each, marks=pytest.mark.heavy) for each in providers.ALL],
)
def test_a_whole_build(provider, hermes_home, monkeypatch, quick):
    (hermes_home / "hive/profiles/coder").mkdir(parents=True)
    (hermes_home / "hive/profiles/coder/config.yaml").write_text("tools: [file, shell]\n")
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-must-not-be-used")
    with provider(Team(planner=[Say(calls=[("list_dir", {})]), plan()], coder=coder)) as server:
        configure(hermes_home, provider_defaults={"openrouter": {"base_url": server.url}})
        ran = hive("build", IDEA, "--yes", "--json", "--model", server.chosen(monkeypatch))
    assert (ran.status, server.rejections) == (0, []), ran.output
    assert (ran.project / "calc.py").read_text() == ADD and len(asked(server, "coder")) >= 2
    assert ran.json["tokens"] == server.billed and not ran.events("spend")
    if cost := getattr(provider, "cost", None):
        assert ran.json["usage"]["usd"] == pytest.approx(cost * len(server.requests))
    if issubclass(provider, providers.Anthropic):
        assert ran.json["usage"]["usd"] > 0 and "% of input cached" in hive("status").stdout


@pytest.mark.parametrize("advice", ["", "Keep it short."])
def test_the_planners_thinking_is_passed_on_only_where_it_still_holds(
    hermes_home, monkeypatch, quick, advice
):
    def architect(seen):
        if "# The advice to weigh" in seen.text:
            return {"requirements": []}
        if advice:
            add_advice(all_builds()[0], advice)
        return brief()

    team = Team(architect=architect, planner=[Say(calls=[("list_dir", {})]), plan()])
    with providers.Anthropic(team) as server:
        ran = hive("build", IDEA, "--yes", "--quick", "--json", "--model", server.chosen(monkeypatch))
    assert (ran.status, server.rejections) == (0, []), ran.output
    [tester] = asked(server, "tester")
    assert "(empty)" in tester.text and ('"signature"' in json.dumps(tester.turns)) == (not advice)


def test_a_gateway_to_openai_keeps_its_tools_by_changing_format(hermes_home, monkeypatch):
    with providers.OpenAI(examinee) as server:
        configure(hermes_home, model={"model": providers.StandIn.chosen(server, monkeypatch)})
        checks = probed()
    assert [seen.wire for seen in server.requests] == ["chat"] + ["responses"] * 3
    assert statuses(checks)["tools"] == "ok" and "Set model.wire to responses" in checks[-1][2]


def test_vertex_signs_in_once_with_googles_library(hermes_home, monkeypatch):
    """The library's search is replaced: it would ask for a cloud's metadata."""
    import google.auth

    signed_in = []

    def refresh(request):
        signed_in.append(request)
        credentials.token, credentials.valid = KEY, True

    def nobody(scopes):
        raise google.auth.exceptions.DefaultCredentialsError

    credentials = SimpleNamespace(valid=False, refresh=refresh)
    monkeypatch.setattr(google.auth, "default", nobody)
    with providers.VertexGemini(examinee) as server:
        configure(hermes_home, model={"model": server.chosen(monkeypatch)})
        monkeypatch.delenv("VERTEX_ACCESS_TOKEN")
        assert "gcloud auth application-default login" in probed()[-1][2]
        monkeypatch.setattr(google.auth, "default", lambda scopes: (credentials, None))
        try:
            assert statuses(probed())["tools"] == "ok" and len(signed_in) == 1
        finally:
            clients._google_credentials.cache_clear()


def test_the_probe_asks_first_and_names_what_is_lacking(hermes_home, monkeypatch):
    monkeypatch.setenv("HIVE_API_KEY", KEY)

    def poor(seen):
        return Say("I guess 12.", usage=False) if seen.tool_names else Status(400, f"No luck with {KEY}")

    with ModelServer(poor, streams=False) as server:
        configure(hermes_home, model={"model": "mock", "base_url": server.url})
        assert [hive("doctor", "--probe", stdin=answer).status for answer in ("n\n", "")] == [2, 2]
        assert server.requests == []
        found = statuses(probed())
        assert hive("doctor", "--probe", stdin="y\n").status == 1
    assert [found[need] for need in NEEDS] == ["fail", "fail", "warn", "warn"]


def test_the_doctor_leaves_a_model_room_to_think(hermes_home, monkeypatch):
    with providers.DeepSeek(lambda seen: "OK") as server:
        configure(hermes_home, model={"model": server.chosen(monkeypatch)}, memory={"backend": "tfidf"})
        checks = hive("doctor", "--json").json["checks"]
    assert [check["status"] for check in checks if check["check"] == "model"] == ["ok"]


def test_a_refusal_stops_the_build_at_once_and_a_resume_asks_again(quick):
    with ModelServer(team := Team(coder=Say("I will not.", stop="refusal"))) as server:
        ran = build(server)
        assert (ran.status, len(asked(server, "coder"))) == (4, 1)
        assert "scripted refused the request of the coder" in ran.stderr and "I will not." in ran.stderr
        team.scripts["coder"] = files({"calc.py": ADD})
        ran = hive("resume", "--json")
    assert (ran.status, ran.json["tasks"][0]["attempts"]) == (0, 1)


def test_a_stronger_model_takes_over_and_each_role_has_its_settings(hermes_home, quick):
    def writer(seen):
        return files({"calc.py": ADD if seen.model == "strong" else WRONG_ADD})

    with ModelServer(Team(coder=writer)) as server:
        common = {"max_tokens": 30_000, "temperature": 0.3, "reasoning_effort": "low"}
        own = {"model": "cheap", "stronger": "strong", "max_tokens": 5000, "reasoning_effort": "high"}
        configure(
            hermes_home,
            model=common | {"model": "usual", "base_url": server.url},
            agent_overrides={"coder": own},
        )
        hive("init")  # its copies of the shipped profiles must not outrank hive.json
        ran = hive("build", IDEA, "--yes", "--json")
    assert ran.status == 0, ran.output

    def sent(role):
        return [
            (seen.model, allowance(seen), seen.body["temperature"], seen.body["reasoning_effort"])
            for seen in asked(server, role)
        ]

    assert sent("coder") == [("cheap", 5000, 0.3, "high"), ("strong", 5000, 0.3, "high")]
    assert sent("planner") == [("usual", 30_000, 0.3, "low")]
    assert hive("replay").status == 0
    costs = report().section("v1-cost").partition("Model Calls")[2]
    assert "cheap 1 " in costs and "strong 1 " in costs and "usual 5 " in costs


@pytest.mark.heavy
def test_a_large_model_that_takes_over_from_a_small_one_is_not_treated_as_small(
    hermes_home, quick, monkeypatch
):
    def discover(remote):
        is_small = remote._endpoint.model == "3b"
        return Capabilities(32_000, not is_small, is_small)

    monkeypatch.setattr("hive.models.remote.Remote.discover", discover)
    with ModelServer(
        Team(coder=lambda seen: files({"calc.py": WRONG_ADD if seen.model == "3b" else ADD}))
    ) as server:
        small = {"coder": {"model": "3b", "stronger": "large"}}
        configure(hermes_home, model={"model": "large", "base_url": server.url}, agent_overrides=small)
        assert hive("build", IDEA, "--yes").status == 0
    first, second = asked(server, "coder")
    assert (first.model, second.model) == ("3b", "large")
    assert second.tool_names and allowance(second) > 10 * allowance(first)
