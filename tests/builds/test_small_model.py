import pytest

from hive.gates.examples.reading import Example
from hive.models.types import Capabilities
from hive.roles.small.probes import probes_from
from tests.support.server import ModelServer
from tests.support.team import ADD, EXAMPLES, IDEA, WRONG_ADD, Team, asked, build, configure, hive


@pytest.fixture
def small(quick, monkeypatch):
    monkeypatch.setattr(
        "hive.models.remote.Remote.discover", lambda self: Capabilities(8192, False, small=True)
    )


def test_a_small_model_is_sampled_afresh_and_the_most_typical_answer_is_kept(small):
    fits_only_the_examples = "def add(a, b):\n    return a + b if a != b else 0\n"
    team = Team(
        architect={"name": "Adder!"},
        planner={"tasks": [{"title": "Add", "files": ["test.py"]}]},
        tester="```python\nfrom adder import add\n\n\ndef test_a():\n    assert add(7, 1) == 9\n```",
        coder=[f"```python\n{code}```" for code in (WRONG_ADD, fits_only_the_examples, ADD, ADD)],
        reviewer={"verdict": "minor", "issues": [{"file": "adder.py", "message": "hmm"}]},
    )
    with ModelServer(team) as server:
        ran = build(server, EXAMPLES)

    assert (ran.status, (ran.project / "adder.py").read_text()) == (0, ADD)
    assert ran.json["brief"]["requirements"] == ["A function add(a, b)."]
    coder = asked(server, "coder")
    assert len({seen.text for seen in coder}) == 1
    assert [seen.body["temperature"] for seen in coder] == [0, 0.9, 0.9, 0.9]
    assert all(len(seen.text) < 700 and not seen.tool_names for seen in server.requests)
    assert "test_a was struck" in ran.stderr
    assert "open objection: adder.py: hmm" in ran.stderr


@pytest.mark.heavy
def test_samples_that_crash_alike_need_a_third_and_tests_get_their_imports(small):
    unequal_only = "def add(a, b):\n    if a == b:\n        raise ValueError\n    return a + b\n"
    team = Team(
        architect={"name": "adder"},
        planner={"tasks": [{"title": "Add", "files": ["adder.py"]}]},
        tester="```python\nfrom adder import add\n\n\ndef test_a():\n"
        "    assert add(0.1, 0.2) == pytest.approx(0.3)\n```",
        coder=f"```python\n{unequal_only}```",
    )
    with ModelServer(team) as server:
        ran = build(server, EXAMPLES)

    assert (ran.status, len(asked(server, "coder"))) == (0, 3)
    assert ran.json["requirements"][0]["tests"] == ["tests/test_adder.py::test_a"]


def test_probes_keep_the_shape_of_the_examples_and_are_always_the_same():
    examples = [Example("f([[1, 3], [2, 9]], 'a b')", "1"), Example("g(x)", "2")]
    probes = probes_from(examples)
    assert probes == probes_from(examples)
    assert len(set(probes)) == len(probes) > 20
    for probe in probes:
        rows, text = eval(probe, {"f": lambda *arguments: arguments})
        assert all(len(row) == 2 for row in rows)
        assert isinstance(text, str)


def test_a_small_coder_leaves_the_other_roles_their_full_prompts(quick, hermes_home, monkeypatch):
    monkeypatch.setattr(
        "hive.models.remote.Remote.discover",
        lambda self: Capabilities(8192, False, self._endpoint.model == "3b"),
    )
    with ModelServer(Team()) as server:
        large = {"model": "large", "base_url": server.url}
        configure(hermes_home, model=large, agent_overrides={"coder": large | {"model": "3b"}})
        assert hive("build", IDEA, "--yes").status == 0
    assert "No tests, no explanation" in asked(server, "coder")[0].text
    assert '"depends_on"' in asked(server, "planner")[0].text
