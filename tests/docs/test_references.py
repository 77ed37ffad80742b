"""Whatever a page names exists: commands, flags, settings, files and headings."""

import argparse
import importlib
import inspect
import re
import shlex
from contextlib import suppress
from urllib.parse import urlsplit

import click
import pytest

from hive import api
from hive.cli.root import cli
from hive.gates.order import GATES
from hive.settings.schema import Settings
from tests.docs.exemptions import NOT_RUN, exemption
from tests.docs.pages import PAGES, ROOT, anchors, code_spans, examples, links


def having(wanted):
    return pytest.mark.parametrize("example", list(filter(wanted, examples())), ids=str)


def parse(words):
    command, context = cli, click.Context(cli)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, command, words = command.resolve_command(context, words)
        context = click.Context(command, context, name)
    with suppress(click.exceptions.Exit):  # --help and --version
        command.make_context(context.info_name, words, context.parent)


@having(lambda example: example.program == "hive")
def test_a_command_parses(example):
    words = example.words[1:]
    parse(words[: words.index("<")] if "<" in words else words)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_settings_in_a_sentence_exist(page):
    defaults = Settings()
    for span in code_spans(page):
        if span.startswith("hive ") and span != "hive …":
            # A sentence may leave an argument out, or give a placeholder for it.
            with suppress(click.BadParameter, click.BadOptionUsage, click.exceptions.NoArgsIsHelpError):
                parse(shlex.split(re.sub(r"\[?COMMAND\b.*|[][]", "", span))[1:])
        elif found := re.fullmatch(r"(\w+)\.(?!(?:md|json|yaml|toml|py)$)(\w+)", span):
            section = getattr(defaults, found[1], {})
            assert isinstance(section, dict) or hasattr(section, found[2]), f"There is no setting {span}"


@having(lambda example: example.is_for_contributors)
def test_a_command_of_this_repository_has_its_files_and_flags(example, monkeypatch):
    words = example.words
    if words[:2] == ["python", "-m"]:
        words = ["python", words[2].replace(".", "/") + ".py", *words[3:]]
    paths = [word for word in words if word.startswith(("tests/", "scripts/", "benchmarks/"))]
    assert [path for path in paths if not (ROOT / path).exists()] == []
    if words[0] != "python" or ".parse_args(" not in (ROOT / words[1]).read_text(encoding="utf-8"):
        return

    class Parsed(Exception):
        pass

    def parse_and_stop(parser, arguments=None):
        raise Parsed(*parser.parse_known_args(words[2:])[1])

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    with pytest.raises(Parsed) as unknown:
        importlib.import_module(words[1].removesuffix(".py").replace("/", ".")).main()
    assert unknown.value.args == ()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in (each for each in map(urlsplit, links(page)) if not each.scheme):
        target = ((ROOT / page).parent / link.path).resolve() if link.path else ROOT / page
        assert target.exists(), link.geturl()
        assert not link.fragment or link.fragment in anchors(target.relative_to(ROOT)), link.geturl()


def test_the_readme_lists_every_page():
    assert {page for page in PAGES if page.startswith("docs/")} <= set(links("README.md"))


def test_the_gates_are_listed_in_their_order():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    assert re.findall(r"^\d+\. `(\w+)`:", page, re.MULTILINE) == [gate.__name__ for gate in GATES]


def test_the_api_page_names_every_keyword_and_field():
    calls = (api.build, api.resume, api.change, api.verify, api.ask, api.status)
    keywords = {name for call in calls for name in inspect.signature(call).parameters} - {"flags"}
    named = set(re.findall(r"\w+", " ".join(code_spans("docs/api.md"))))
    assert {*keywords, *api.Flags.__annotations__, *api.Outcome.__struct_fields__} - named == set()


def test_every_exemption_is_still_needed():
    assert NOT_RUN.keys() - set(map(exemption, examples())) == set()
