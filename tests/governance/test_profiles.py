import pytest

from governance.profile_manager import MODEL_FIELDS, load_profiles
from hive.settings.paths import bundled_dir
from hive.settings.schema import ModelChoice
from tests.support.upkeep import write


def field_of(problem):
    return problem.in_words().split(": ")[1] if problem.field else ""


@pytest.fixture
def load(tmp_path):
    user, shipped = tmp_path / "user", tmp_path / "shipped"
    write(
        shipped / "profiles/reviewer/config.yaml",
        "description: Reads diffs\nassignable: false\ntools: [file]",
    )
    write(shipped / "agents/reviewer/soul.md", "You review.")
    write(shipped / "agents/reviewer/model.yaml", "temperature: 0\nmax_tokens: 100")

    def load(files):
        for name, content in files.items():
            write(user / name, content)
        profiles, problems = load_profiles([user, shipped])
        return profiles, [(str(each.file.relative_to(user)), field_of(each)) for each in problems]

    return load


def test_the_shipped_profiles_are_sound():
    assert load_profiles([bundled_dir()])[1] == []


def test_model_fields_are_those_of_hive_json():
    assert set(MODEL_FIELDS) == set(ModelChoice.__struct_fields__)


def test_the_users_file_wins_but_the_role_keeps_its_place(load):
    profiles, problems = load(
        {"profiles/reviewer/config.yaml": "provider: openai\nmodel: {name: m, max_tokens: 5}"}
    )
    reviewer = profiles["reviewer"]
    assert reviewer.model == {"provider": "openai", "model": "m", "max_tokens": 5, "temperature": 0}
    assert (reviewer.tools, reviewer.assignable, reviewer.soul, problems) == ((), False, "You review.", [])


def test_a_custom_role_as_people_save_it(load):
    profiles, problems = load(
        {
            "profiles/Docs/Config.yml": "\ufeffDescription: Docs\r\nTools: file, git\r\ntests: no\r\n",
            "agents/docs/SOUL.md": "\ufeffYou write.\r\nClearly.\r\n",
            "profiles/.DS_Store": "",
        }
    )
    docs = profiles["docs"]
    assert (docs.description, docs.tools, docs.tests) == ("Docs", ("file", "git"), False)
    assert (docs.soul, docs.skills, docs.model, problems) == ("You write.\nClearly.", "", {}, [])


@pytest.mark.parametrize(
    ("config", "field"),
    [
        ("tools: 3", "tools"),
        ("model: {temperature: 9}", "model.temperature"),
        ("a: b\n\tc: d", "line 2"),
        ("- a list", ""),
        ("description: 写文档".encode("gbk"), ""),
        ("#" * 200_001, ""),
    ],
    ids=len,
)
def test_a_broken_file_is_named_and_stops_nothing_else(load, config, field):
    files = {"profiles/mine/config.yaml": config, "profiles/reviewer/config.yaml": config}
    profiles, problems = load(files | {"agents/mine/soul.md": "Mine."})
    assert problems == [(name, field) for name in files]
    assert list(profiles) == ["reviewer"]
    assert profiles["reviewer"].tools == ("file",)


def test_a_missing_soul_and_a_misspelt_field_are_reported(load):
    profiles, problems = load(
        {"profiles/mine/config.yaml": "", "agents/reviewer/model.yaml": "temprature: 1"}
    )
    assert problems == [("agents/mine/soul.md", ""), ("agents/reviewer/model.yaml", "temprature")]
    assert list(profiles) == ["reviewer"]
