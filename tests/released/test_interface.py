"""What the release offered, from data/*.json. Today's code may have more; it may never have less."""

import json
import pkgutil
import re
import shutil
from functools import reduce
from pathlib import Path
from uuid import uuid4

import pytest

import hive as package
from tests.released import surface
from tests.released.scenario import asking, idea, prepare, serving, team
from tests.released.stored import interface
from tests.support.team import configure, flags, hive

RELEASED = interface()


def lost(then, now):
    """Both map a name to its abilities, as words."""
    return [
        f"{name}: {abilities}"
        for name, abilities in then.items()
        if not set(abilities.split()) <= set(now.get(name, "").split())
    ]


def newly_required(then, now):
    return [name for name in now if name not in then and "optional" not in now[name]]


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_keeps_its_arguments_and_flags(name):
    def parameters(command):
        return dict(enumerate(command["arguments"])) | command["flags"]

    then, now = parameters(RELEASED["commands"][name]), parameters(surface.commands()[name])
    assert (lost(then, now), newly_required(then, now)) == ([], [])


def test_mcp_tools_keep_their_parameters():
    now = surface.mcp_tools()
    for tool, then in RELEASED["mcp"].items():
        assert (lost(then, now[tool]), newly_required(then, now[tool])) == ([], []), tool


def test_every_setting_is_taken_without_a_warning(hermes_home):
    def warnings(settings):
        document = {}
        for path, value in settings.items():
            *sections, name = path.split(".")
            reduce(lambda inner, section: inner.setdefault(section, {}), sections, document)[name] = value
        (hermes_home / "hive").mkdir(parents=True, exist_ok=True)
        (hermes_home / "hive/hive.json").write_text(json.dumps(document))
        return hive("tools", "file").stderr

    assert warnings(RELEASED["settings"]) == ""
    assert "budget.never_released" in warnings({"budget.never_released": 1})


@pytest.mark.parametrize("section", RELEASED["records"])
def test_a_record_keeps_its_fields(hermes_home, section):
    def tried(record):
        configure(hermes_home, **{section: {"own": record}})
        with serving(team("own", architect=asking("own"))) as server:
            return hive("build", idea("own"), *flags(server))

    if section == "mcp_servers":  # which is checked only if a role has it
        (hermes_home / "hive/profiles/coder").mkdir(parents=True)
        (hermes_home / "hive/profiles/coder/config.yaml").write_text("tools: [file, 'mcp:own']\n")
    prepare(hermes_home)
    ran = tried(RELEASED["records"][section])

    assert ran.status == 3, ran.output
    assert f"{section}.own" not in ran.stderr
    unknown = f"never_released_{uuid4().hex}"  # a process gives each warning once
    assert unknown in tried(RELEASED["records"][section] | {unknown: 1}).stderr


def test_environment_variables_are_still_named_in_the_package():
    paths = (path for path in Path(package.__file__).parent.rglob("*") if path.suffix in (".py", ".toml"))
    source = "".join(path.read_text() for path in paths)
    assert [name for name in RELEASED["environment"] if f'"{name}"' not in source] == []


@pytest.mark.parametrize("name", RELEASED["imports"])
def test_a_documented_import_works(name):
    assert pkgutil.resolve_name(name) is not None


def probe(template, variables):
    """Jinja that fails without a variable, and prints the number of each variable and attribute it finds."""
    text = ""
    for number, path in enumerate(variables):
        name, _, attribute = path.partition(".")
        mark = f"<{list(RELEASED['templates']).index(template)}:{number}>"
        if not attribute:
            text += f"{{% if {name} %}}{{% endif %}}{mark}"
        else:
            items = f"{name[:-2]} or ()" if name.endswith("[]") else f"[{name}] if {name} else ()"
            text += f"{{% for each in ({items}) if each.{attribute} is defined %}}{mark}{{% endfor %}}"
    return text


def test_the_releases_templates_still_render_and_json_keeps_its_keys(released, hermes_home, tmp_path):
    """One test, since both need the same builds."""
    released(["queued"])
    copies = shutil.copytree(tmp_path / "agents", hermes_home / "hive/agents")
    for template, variables in RELEASED["templates"].items():
        (copies / template).write_text((copies / template).read_text() + probe(template, variables))

    printed, requests = surface.tour(tmp_path)

    marks = set(re.findall(r"<(\d+):(\d+)>", "".join(seen.text for seen in requests)))
    lost_variables = [
        f"{template}: {path}"
        for at, (template, variables) in enumerate(RELEASED["templates"].items())
        for number, path in enumerate(variables)
        if (str(at), str(number)) not in marks
    ]
    lost_keys = [
        f"{command}: {key}"
        for command, keys in RELEASED["json"].items()
        for key in keys
        if key not in printed[command]
    ]
    assert (lost_variables, lost_keys) == ([], [])


def test_the_json_of_every_command_that_has_some_is_pinned():
    commands = RELEASED["commands"]
    assert {f"hive {name}" for name in RELEASED["json"]} == {
        name for name in commands if "--json" in commands[name]["flags"]
    }
