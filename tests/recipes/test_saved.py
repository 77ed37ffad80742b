"""`hive recipe`, and the file that it saves for people to edit."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hive.recipes.ecosystems import ecosystem
from hive.recipes.recipe import Check, Recipe, Service
from hive.recipes.saved import BadRecipe, parse_recipe, recipe_text
from tests.support.repositories import repository
from tests.support.team import hive

MAKE = {"Makefile": "test:\n\tsh tests/a.sh\nlint:\n\tfalse\n", "tests/a.sh": '[ "$WORD" != no ]\n'}
GOOD = '[[parts]]\ntest = "make test"\n'


@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=40))
def test_a_saved_recipe_reads_back_as_it_was(text):
    usual = ecosystem("python").defaults
    part = replace(
        usual,
        folder="api",
        setup=(text, "b"),
        build=text,
        environment=usual.environment | {"MixedCase": text},
        checks=(Check("lint", text, ("*.py",), tools=("pypi:ruff==1",)),),
        services=(Service("redis", 7000),),
    )
    recipe = Recipe((part,), checks=(Check("all", text),), source="file")
    assert parse_recipe(recipe_text(recipe), "file") == recipe


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (GOOD + "setup = [\n", "line 3: this is not valid TOML"),
        (
            GOOD + "\n[[parts]]\nfolder = 'b'\ntest = 'x'\nsetpu = []\n",
            "line 7: there is no field `setpu`. Did you mean `setup`?",
        ),
        (GOOD + "build = 3\n", "line 3: Expected `str`"),
        (
            GOOD + "[[parts.checks]]\nname = 'a'\ncommand = 'a'\n[[parts.checks]]\nname = 'b'\n",
            "line 6: .*`command`",
        ),
        ('test = "make"\n', r"line 1: `test` belongs under a \[\[parts\]\]"),
        ("", "needs at least one"),
        ("[[parts]]\nsetup = 'make'\n", "line 1: this part lacks `test`"),
        (GOOD + "ecosystem = 'cobol'\n", "line 3: choose one of: python"),
        (GOOD + GOOD, "line 3: two parts have the same"),
        ("format = 9\n" + GOOD, "line 1: .*hive upgrade"),
        # A repository can grant itself nothing.
        (GOOD + "folder = '../other'\n", "line 3: .*'..'"),
        (GOOD + "requires = ['/home/me/.ssh/key']\n", "line 3: .* not the name of a program"),
        (GOOD + "tools = ['pypi:--index-url x']\n", "line 3: .* names no tool"),
        (GOOD + "report = '../../*.xml'\n", "line 3: the reports must be in"),
        (GOOD + "hosts = ['localhost:5432']\n", "line 3: there is no field `hosts`"),
    ],
)
def test_a_mistake_is_given_with_its_line(text, complaint):
    with pytest.raises(BadRecipe, match=complaint):
        parse_recipe(text, "file")


def test_a_recipe_is_shown_saved_edited_and_obeyed(tmp_path, installs, monkeypatch):
    monkeypatch.chdir(project := repository(tmp_path / "project", MAKE))
    monkeypatch.setenv("WORD", "no")
    shown = hive("recipe", "--save")
    assert shown.status == 0, shown.output
    assert "make test  ← Makefile" in shown.stdout and "red now" in shown.stdout and "Weak:" in shown.stdout
    assert hive("recipe", "--no-model", "--env", "WORD").status == 4

    saved = project / ".hive/recipe.toml"
    assert 'test = "make test" # from Makefile' in saved.read_text()
    # As an editor on Windows saves it. A variable of the user's is no more the recipe's to take than to set.
    saved.write_bytes(
        b'\xef\xbb\xbf[[Parts]]\r\nTest = "sh tests/a.sh"\r\n[Parts.Environment]\r\nWORD = "$WORD"\r\n'
    )
    edited = hive("recipe", "--json").json
    assert (edited["proved"], edited["recipe"]["source"]) == (True, str(saved))

    assert hive("recipe", "--save-home", "--quick").status == 0
    saved.write_text("[[parts]\n")
    assert "/recipes/project-" in hive("recipe", "--json", "--quick").json["recipe"]["source"]


def test_a_broken_file_or_variable_is_refused_before_there_is_a_build(tmp_path, hermes_home):
    project = repository(tmp_path / "project", MAKE | {".hive/recipe.toml": GOOD + "setup = 1\n"})
    common = ("build", "Add.", "--in", project, "--model", "m", "--base-url", "http://127.0.0.1:1")
    for more, complaint in (
        ((), "recipe.toml, line 3"),
        (("--env", "UNSET_ONE"), "it is not set"),
        (("--env", "1=2"), "not a variable"),
    ):
        ran = hive(*common, *more)
        assert (ran.status, complaint in ran.stderr) == (2, True), ran.stderr
    assert not list(hermes_home.glob("hive/workspaces/*"))


def test_a_saved_recipe_that_fails_gives_way_to_detection_and_says_so(tmp_path, installs):
    project = repository(tmp_path / "project", MAKE | {".hive/recipe.toml": GOOD + "setup = 'exit 3'\n"})
    found = hive("recipe", project, "--json", "--quick").json
    assert found["recipe"]["source"] == "detection"
    assert "does not work, so the detected recipe was used" in found["unguarded"][0]


def test_a_folder_takes_its_parts_of_the_roots_recipe_and_must_exist(tmp_path, installs):
    saved = f"{GOOD}folder = 'API'\n{GOOD}folder = 'web'\n"
    contents = {f"{folder}/{path}": text for folder in ("api", "web") for path, text in MAKE.items()}
    project = repository(tmp_path / "project", contents | {".hive/recipe.toml": saved})
    found = hive("recipe", project / "api", "--json", "--quick").json
    assert (found["proved"], [part["label"] for part in found["parts"]]) == (True, ["api/ (other)"])
    (project / ".hive/recipe.toml").write_text(saved.replace("web", "www"))
    refused = hive("recipe", project)
    assert (refused.status, "no folder www is committed" in refused.stderr) == (2, True)
