import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.cli.root import cli
from hive.cli.terminal.help import columns
from hive.i18n import english, set_language, tr, translated
from hive.storage.encoding import decode, encode
from scripts import translations
from scripts.command_reference import commands
from tests.support.server import ModelServer
from tests.support.team import IDEA, WRONG_ADD, Team, asked, brief, configure, files, hive

CHINESE = re.compile(r"[\u4e00-\u9fff]")
# Three plain words in a row are a sentence, where commands and names are not.
ENGLISH = re.compile(r"(?<![\w`/.-])(?!hive )[A-Za-z]{2,} [a-z]{2,} [a-z]{2,}")

# Help is translated as modules load, so it takes a new process, which here serves many command lines.
_MANY_RUNS = """
import contextlib, io, json, sys
from hive.cli import main

screens = []
for arguments in json.loads(sys.argv[1]):
    sys.argv[1:], screen = arguments, io.StringIO()
    with contextlib.redirect_stdout(screen), contextlib.redirect_stderr(screen), contextlib.suppress(SystemExit):
        main()
    screens.append(screen.getvalue())
print(json.dumps(screens))
"""


def screens(*command_lines):
    arguments = json.dumps([line.split() for line in command_lines])
    done = subprocess.run([sys.executable, "-c", _MANY_RUNS, arguments], capture_output=True, check=True)
    return json.loads(done.stdout)


def run_build(server, *arguments):
    return hive("build", IDEA, "--yes", "--model", "scripted", "--base-url", server.url, *arguments)


def test_the_catalogue_has_every_message_and_no_other():
    problems = list(translations.problems(translations.read()))
    assert not problems, "\n".join(["Run: python scripts/translations.py --sync", *problems])


def test_each_kind_of_mistake_in_the_catalogue_is_named(tmp_path):
    source = tmp_path / "hive/cli/commands/sample.py"
    source.parent.mkdir(parents=True)
    source.write_text('tr("New")\ntr(f"Made {up}")\ntr("{n:,} left", n=1)\ntr("Fine")\nenglish("Red")\n')
    catalogue = {"commands": {"Old": "旧", "{n:,} left": "剩余 {n}", "Fine": "好"}, "build": {}}

    assert list(translations.problems(catalogue, tmp_path)) == [
        "hive/cli/commands/sample.py:2: the template is not a literal",
        'commands.json lacks "New"',
        'commands.json lacks "Red"',
        'commands.json has the stale "Old"',
        'commands.json changes the placeholders of "{n:,} left"',
    ]


def test_translations_keep_what_the_user_has_to_type():
    typed = re.compile(
        r"`hive [a-z]+|--[a-z][a-z-]+|\b[a-z]+\.[a-z_]{3,}\b|\b(?:DONE|FAILED|[A-Z]+_[A-Z_]+)\b"
    )
    for entries in translations.read().values():
        for template, chinese in entries.items():
            assert [word for word in typed.findall(template) if chinese and word not in chinese] == [], (
                template
            )


def test_the_words_translated_for_click_are_still_its_words():
    strings = {
        node.value
        for name in ("core", "decorators", "exceptions", "formatting", "parser", "termui", "types")
        for node in ast.walk(ast.parse(Path(click.__file__).with_name(f"{name}.py").read_bytes()))
        if isinstance(node, ast.Constant)
    }
    assert translations.read()["click"].keys() - strings == set()


def test_one_command_switches_every_help_text_and_usage_error():
    paths = [
        context.command_path.removeprefix("hive ")
        for context in commands(click.Context(cli, info_name="hive"))
    ]
    mistakes = [
        "agents tell",
        "list --jsno",
        "biuld",
        "lang fr",
        "status --timeout x",
        "list a",
        "log --task",
    ]
    assert hive("lang", "zh").stdout == "HIVE 现在使用中文。\n"

    shown = screens("--help", *(f"{path} --help" for path in paths), *mistakes)

    for screen in shown:
        assert not re.search(r"Usage|Options|Commands|Error|Try |Missing|Invalid", screen)
        assert not ENGLISH.search(screen), screen
    for screen in shown[: -len(mistakes)]:
        assert screen.startswith("用法：")
        assert "显示此帮助并退出。" in screen
        assert max(map(columns, screen.splitlines())) <= 80, screen
    assert all(CHINESE.search(row) for row in shown[0].partition("命令:\n")[2].splitlines())
    assert all("错误：" in screen for screen in shown[-len(mistakes) :])

    hive("lang", "en")
    assert not CHINESE.search("".join(screens("--help", "biuld")))


def test_a_build_speaks_chinese_and_asks_the_architect_to(quick, tmp_path):
    hive("lang", "zh")
    with ModelServer(Team(architect=brief("add(a, b) 返回两数之和", summary="求和。"))) as server:
        ran = run_build(server, "--out", tmp_path / "out")

    assert ran.status == 0
    assert "in Chinese" in asked(server, "architect")[0].text
    assert "关卡已通过：1 个测试通过" in ran.stderr
    assert "证据（全新安装后通过的测试：1）" in ran.output
    for screen in (ran.output, hive("status").output, hive("list").output, hive("log").output):
        assert not ENGLISH.search(screen.replace("from calc import add", "")), screen

    hive("lang", "en")
    assert "gates green: 1 tests pass" in hive("log").stdout
    assert hive("replay").status == 0


def test_a_failure_is_chinese_for_people_and_english_for_models(quick, hermes_home):
    configure(hermes_home, orchestrator={"max_replans": 0})
    hive("lang", "zh")
    with ModelServer(Team(coder=files({"calc.py": WRONG_ADD}))) as server:
        ran = run_build(server)

    test = "tests/test_calc.py::test_add"
    assert ran.status == 1
    assert f"关卡未通过：测试失败：{test}" in ran.stderr
    assert f"FAILED  calc\nT1: 测试失败：{test}\n" in ran.output
    assert (
        "Test fails"
        not in ran.output + hive("log").output + hive("report", "-o", "-").stdout.split("<pre")[0]
    )
    assert f"Test fails: {test}" in asked(server, "coder")[1].text
    assert not any(CHINESE.search(seen.text) for seen in server.requests)

    hive("lang", "en")
    assert f"T1: Test fails: {test}" in hive("status").stdout
    assert not CHINESE.search(hive("log").stdout)
    assert hive("replay").status == 0


def test_a_mistake_in_a_profile_is_explained_in_chinese(hermes_home):
    profile = hermes_home / "hive/profiles/coder/config.yaml"
    profile.parent.mkdir(parents=True)
    profile.write_text("toosl: file\n")
    hive("lang", "zh")

    assert f"{profile}: toosl: 不是有效字段，已忽略；你是指 tools 吗？" in hive("tools").stderr


def stored(value):
    return decode(encode({"value": value}), dict)["value"]


def test_every_message_is_stored_in_english_and_shown_in_either_language():
    for template in translations.read()["build"]:
        fields = sorted(translations.placeholders(template), key=str)
        values = {name: 1234 + at if spec else f"x{at}" for at, (name, spec, _) in enumerate(fields)}
        set_language("zh")
        message = stored(english(template, **values))
        assert translated(message) == tr(template, **values) != message or not CHINESE.search(
            tr(template, **values)
        )
        set_language("en")
        assert translated(message) == message == tr(template, **values)


def test_inner_messages_are_translated_and_a_models_words_are_not():
    failure = english("Test fails: {test} and {count:d} more", test="a::b", count=2)
    summary = "T1: " + english(
        "fresh copy: {outcome}", outcome=english("gates red: {summary}", summary=failure)
    )
    set_language("zh")
    shown = list(map(translated, stored([summary, "Test fails: a::b"])))
    assert shown == ["T1: 全新副本：关卡未通过：测试失败：a::b，另有 2 个", "Test fails: a::b"]


@given(label=st.text(max_size=40))
def test_an_argument_is_shown_as_it_stands(label):
    set_language("zh")
    assert (
        translated(stored(english("The user's check fails: {label}", label=label)))
        == f"用户的检查未通过：{label}"
    )


@pytest.mark.parametrize("damage", [None, 1, [{}], [{"id": "{lost}", "arguments": {"other": 1}}]])
def test_a_record_whose_messages_are_damaged_is_read_in_english(damage):
    assert decode(json.dumps({"value": "Red", "messages": damage}).encode(), dict) == {"value": "Red"}
