"""Record what a release wrote and offered, as the data of tests/released.

    python scripts/record_release.py CHECKOUT

CHECKOUT is a clone of the release with its own .venv (`uv sync`). The recording runs on that Python, in a
fixed folder and an empty environment, so that the data says nothing about the machine.
"""

import asyncio
import dataclasses
import importlib
import json
import os
import pkgutil
import pwd
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[1]
FOLDER = Path("/tmp/hive-release")
HOME = FOLDER / "hermes"
PROGRAMS = "bash bwrap cat cp env git ls mkdir mv rm sh true unshare"


def start_again_in(checkout):
    FOLDER.mkdir()  # refuses a folder that is someone else's
    try:
        with tempfile.TemporaryDirectory() as programs:
            for path in filter(None, map(shutil.which, PROGRAMS.split())):
                Path(programs, Path(path).name).symlink_to(path)
            identity = {
                f"GIT_{who}_{what}": value
                for who in ("AUTHOR", "COMMITTER")
                for what, value in (("NAME", "Test"), ("EMAIL", "test@localhost"))
            }
            env = {"PATH": programs, "HOME": str(FOLDER), "HERMES_HOME": str(HOME), "TZ": "UTC", **identity}
            command = [checkout / ".venv/bin/python", "-B", Path(__file__).resolve(), checkout]
            return subprocess.run(command, env=env, cwd=FOLDER).returncode
    finally:
        shutil.rmtree(FOLDER)


def record_builds():
    from tests.released import scenario
    from tests.released.scenario import CHECK, REFUSED, asking, halting, module, sample, team
    from tests.support.team import flags, hive

    builds = {}

    def run(name, *arguments, by, status=0):
        with scenario.serving(by, small=name == "small") as server:
            ran = hive(*arguments, *flags(server))
        assert ran.status == status, ran.output
        builds[name] = ran.json["build"]

    def build(name, *arguments, **options):
        run(name, "build", scenario.idea(name), *arguments, **options)

    def theirs(name):
        return "--in", scenario.repository(FOLDER / "repositories" / name), "--check", CHECK, "--yes"

    # An answer and a mended failure leave a lesson of each kind.
    build("done", by=team("done", architect=asking("done")), status=3)
    mending = team("done", coder=[module("A", "wrong"), module("A")])
    run("done", "resume", "--answer", "Capital letters only.", "--yes", by=mending)
    build("stopped", "--yes", by=halting("stopped"), status=4)
    build("failed", "--yes", by=team("failed", coder=module("A", "wrong")), status=1)
    build("rolled-back", "--yes", by=team("rolled-back"))
    run("rolled-back", "change", "Add D.", "--yes", by=scenario.changing("rolled-back", "D"))
    assert hive("rollback").status == 0
    build("in-stopped", *theirs("in-stopped"), by=halting("in-stopped"), status=4)
    build("in-done", *theirs("in-done"), by=team("in-done"))
    build("waiting", by=team("waiting", architect=asking("waiting")), status=3)
    build("small", "--yes", by=scenario.small_team(coder=[sample("wrong"), REFUSED]), status=4)
    build("queued", "--yes", "--queue", by=team("queued"))
    return builds


def record_agents():
    from hive.daemon import HiveDaemon
    from tests.released.surface import toolkits
    from tests.support.team import hive

    def run(*arguments):
        assert (ran := hive(*arguments)).status == 0, ran.output

    run("agents", "add", "writer", "--role", "Writes release notes", "--tools", "a2a,tasks,knowledge")
    run("agents", "add", "editor", "--role", "Reviews prose")
    run("agents", "tell", "writer", "Say hello.")
    asyncio.run(HiveDaemon(cycle_seconds=0.001, test_mode=True).start(max_cycles=1))
    run("agents", "tell", "writer", "Draft the notes.")
    run("agents", "tell", "writer", "Tidy the notes.", "--every", 8640)
    run("skills", "approve", "done")
    writer, editor = toolkits(HOME), toolkits(HOME, "editor")
    writer("create_task", description="Order wax", priority="high")
    writer("create_task", description="Paint the hives")
    writer("complete_task", task_id="task-2")
    writer("set_alarm_at", description="Open the hives", time="2100-06-15 12:00")
    writer("save_note", content="Bees need shade in July.", tags="bees, summer")
    writer("save_note", content="蜂蜜 keeps for years.", tags="honey")
    writer("save_named_link", name="Docs", url="https://example.com/docs")
    writer("memory_set", key="colour", value="amber")
    writer("write_notepad", content="The notes are half done.")
    editor("send_request", to_agent="writer", subject="Shorter", body="Cut the second paragraph.")
    editor("send_message", target_agent="writer", message="Lunch at noon.")


def shown_of(builds):
    """What the release itself prints of this home."""
    from tests.support.team import hive

    lists = ("list", "agents show writer", "agents show editor", "memory list", "skills list --all")
    shown = {command: hive(*command.split(), "--json").json for command in lists}
    shown["builds"] = {
        name: {command: hive(command, build, "--json").json for command in ("status", "history", "replay")}
        | {
            "report": hive("report", build, "--json").json,
            "events": len(hive("log", build, "--json").json["events"]),
        }
        for name, build in builds.items()
    }
    hive("lang", "zh")
    for name, build in builds.items():
        shown["builds"][name]["zh"] = {command: hive(command, build).stdout for command in ("log", "status")}
    hive("lang", "en")
    return shown


def pack(target, checkout):
    shutil.copytree(checkout / "agents", FOLDER / "agents")
    for path in FOLDER.rglob("*.db"):  # so that each is whole without its write-ahead log
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def kept(member):
        # The settings name this machine's Python, and the rest can be made again.
        if member.name.endswith(("/hive.json", "/cache", "/report.html", ".db-wal", ".db-shm")):
            return None
        assert member.isdir() or member.isfile(), member.name
        refuse_traces(FOLDER / member.name, checkout)
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(target, "w:xz") as archive:
        for name in ("shown.json", "agents", "hermes", "repositories"):
            archive.add(FOLDER / name, name, filter=kept)


def refuse_traces(path, checkout):
    content = path.read_bytes() if path.is_file() else b""
    if path.name.endswith(".git"):
        objects = ["git", "--git-dir", path, "cat-file", "--batch-all-objects", "--batch"]
        content = subprocess.run(objects, check=True, capture_output=True).stdout
    user = pwd.getpwuid(os.getuid())
    traces = [ROOT, checkout, sys.base_prefix, user.pw_dir, os.environ["PATH"], f"{user.pw_name}@"]
    for trace in map(str, [*traces, f"@{socket.gethostname()}"]):
        assert trace.encode() not in content, f"{path} holds {trace}"


def tour_with_variables(checkout):
    """Each template's variables, with those of their attributes that some released template names."""
    from jinja2 import Template

    from tests.released.surface import tour

    source = "".join(path.read_text() for path in checkout.glob("agents/**/*.md"))
    named, variables, render = set(re.findall(r"\w\.([a-z_]+)", source)), {}, Template.render

    def attributes(value):
        if isinstance(value, dict):
            return named.intersection(value)
        is_record = dataclasses.is_dataclass(value) or hasattr(value, "__struct_fields__")
        return [name for name in named if is_record and hasattr(value, name)]

    def spy(template, *arguments, **options):
        if template.name.endswith(".md"):
            found = variables.setdefault(template.name, {"python"})
            for name, value in dict(*arguments, **options).items():
                found.update([name], (f"{name}.{each}" for each in attributes(value)))
                for item in value if isinstance(value, list | tuple) else ():
                    found.update(f"{name}[].{each}" for each in attributes(item))
        return render(template, *arguments, **options)

    with patch.object(Template, "render", spy):
        printed, _ = tour(FOLDER)
    return printed, {name: sorted(variables[name]) for name in sorted(variables)}


def settings():
    """Every dotted path with its default. The defaults are only values that are known to be valid."""
    import msgspec

    from hive.settings.schema import ModelChoice, Settings

    def flat(value, path):
        if not (isinstance(value, dict) and value):
            return {path: value}
        return {
            key: leaf
            for name in value
            for key, leaf in flat(value[name], f"{path}.{name}".lstrip(".")).items()
        }

    return flat(msgspec.to_builtins(Settings(agent_overrides={"coder": ModelChoice()})), "")


def records():
    """The settings that are whole records, each with every field."""
    import msgspec
    from hive.workspace.stacks import Stack

    from hive.engines.records import Engine, Provider
    from hive.tools.mcp.record import ServerRecord

    test = {
        "test": "true",
        "test_files": ("test_*",),
        "test_pattern": "(test)",
        "test_example": "test_{name}",
    }
    examples = {
        "stacks": Stack(name="own", extends="python", **test),
        "engines": Engine(name="own", command=("not-installed",), provider=Provider(key_env="OWN_KEY")),
        "mcp_servers": ServerRecord(command="true"),
    }
    return msgspec.to_builtins(examples)


def documented_imports(pages):
    names = set()
    for module, imported in re.findall(r"from (hive[\w.]*) import (\w+(?:, \w+)*)", pages):
        names.update(f"{module}:{name}" for name in imported.split(", "))
    for dotted in set(re.findall(r"`(hive(?:\.\w+)+)[`(]", pages)) - {"hive.json", "hive.db"}:
        module, _, name = dotted.rpartition(".")
        names.add(f"{module}:{name}" if name[0].isupper() else dotted)
    # The docs list the events by their bare names.
    events = vars(importlib.import_module("hive.runtime.events"))
    names.update(
        f"hive.runtime.events:{name}"
        for name, value in events.items()
        if f"`{name}" in pages and getattr(value, "__module__", "") == "hive.runtime.events"
    )
    for name in names:
        pkgutil.resolve_name(name)
    return sorted(names)


def record(checkout):
    import hive

    assert Path(hive.__file__).is_relative_to(checkout), "The .venv is not this checkout's."
    sys.path.append(str(ROOT))  # last, so that it lends only tests/released
    from tests.released import scenario, stored, surface
    from tests.support.team import git

    assert str(FOLDER) == stored.RECORDED_IN
    release = git(checkout, "rev-parse", "--short=7", "HEAD")
    scenario.prepare(HOME)
    builds = record_builds()
    record_agents()
    (FOLDER / "shown.json").write_text(json.dumps(shown_of(builds)))
    pack(stored.DATA / f"{release}.tar.xz", checkout)

    printed, variables = tour_with_variables(checkout)
    pages = "\n".join(path.read_text() for path in [checkout / "README.md", *checkout.glob("docs/*.md")])
    interface = {
        "commands": surface.commands(),
        "json": printed,
        "mcp": surface.mcp_tools(),
        "settings": settings(),
        "records": records(),
        "environment": sorted(set(re.findall(r"\b(?:HIVE_[A-Z_]+|HERMES_HOME)\b", pages))),
        "templates": variables,
        "imports": documented_imports(pages),
    }
    (stored.DATA / f"{release}.json").write_text(json.dumps(interface, indent=1) + "\n")
    print(f"Recorded {release}. RELEASE in tests/released/stored.py names the one that is tested.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if os.environ.get("HERMES_HOME") == str(HOME):
        record(Path(sys.argv[1]))
    else:
        sys.exit(start_again_in(Path(sys.argv[1]).resolve()))
