"""The same evidence on the page and as Markdown, from records that are written directly."""

import base64
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from hive.builds.outcome import outcome_of
from hive.recipes.variables import store_variables
from hive.report import markdown
from hive.storage.records import (
    Evidence,
    GateResult,
    ProofCommand,
    ProtectedChange,
    Sabotage,
    SecondLook,
    Survivor,
)
from tests.report.pages import MARKUP, Page, report, staged
from tests.support.team import ADD, hive

PNG = b"\x89PNG\r\n\x1a\n and its pixels"


def with_evidence(evidence, **fields):
    build = staged({"T1": []}, {"calc.py": ADD})
    build.save(replace(build.brief(1), requirements=[each.text for each in evidence]))
    build.save(replace(build.verification(1), evidence=evidence, **fields))
    return build


def rendered(text):
    return Page(f"<main>{MarkdownIt('commonmark').enable(['table', 'strikethrough']).render(text)}</main>")


def test_each_status_is_shown_and_what_is_not_proved_leads():
    with_evidence(
        [
            Evidence(1, "adds", "verified", ["$ grep a::b ci.yml"]),
            Evidence(2, "stays", "kept"),
            Evidence(3, "reads well", "inspected"),
            Evidence(4, "is fast", "unverified"),
            Evidence(5, "divides", "unmet", ["tests/test_calc.py::test_divide"]),
        ],
        second_look=SecondLook(skipped="it was turned off"),
    )
    page = report()
    assert "2 / 5 requirements met" in page.text("header")
    assert page.all("section")[0].get("id") == "v1-unproved"
    assert page.section("v1-unproved") == (
        "Not proved Unverified 4. is fast Unmet 5. divides Inspected 3. reads well "
        "Not guarded No second look was taken: it was turned off"
    )
    shown = page.section("v1-requirements")
    assert shown.count("✓") == 1 and "✓ $ grep a::b ci.yml" in shown and "✗ test_divide" in shown

    text = rendered(hive("report", "--markdown").stdout)
    assert text.text("h3").startswith("Not proved Not guarded Requirements") and "2 of 5" in text.text("p")
    assert text.text("td[1]") == "✗ unmet ? unverified ○ inspected ✓ verified = kept"


def test_the_page_shows_all_else_that_was_found():
    look = SecondLook(tried=4, findings={"test_negative": "it clamps"}, dismissed=["test_huge: not asked"])
    build = with_evidence([Evidence(1, "adds", "verified")], second_look=look)
    pictures = {
        "/": build.store.store(PNG),
        "/text": build.store.store("<svg>"),
        "/lost": "100644 " + "1" * 40,
    }
    build.save(replace(build.verification(1), gates=GateResult(tests_passed=1, screenshots=pictures)))
    planned = {
        "mends": {"test_old": "t.py"},
        "clears": {"mypy": ""},
        "proofs": [ProofCommand(1, "make docs")],
    }
    build.save(replace(build.task("T1"), **planned))
    found = {
        "protected": [ProtectedChange("t.py", "test_add", "removed", "It is renamed.")],
        "sabotage": Sabotage(3, [], [Survivor("calc.py", 2, "return a + b", "the sign is flipped")]),
        "caveats": ["no decimals"],
        "gates": GateResult(doubts=["add looks recited"], skipped=["test_windows"]),
    }
    build.save(replace(build.result("T1", 1), **found))

    page, text = report(), hive("report", "--markdown").stdout
    for section, parts in {
        "concerns": ["t.py::test_add (removed): It is renamed.", "no decimals", "add looks recited"],
        "look": ["settled: test_negative: it clamps", "dismissed: test_huge: not asked"],
        "sabotage": ["the sign is flipped, at calc.py:2"],
    }.items():
        assert [part for part in parts if part not in page.section(f"v1-{section}") or part not in text] == []
    assert all(
        part in page.section("v1-tasks") for part in ("test_old", "mypy", "$ make docs", "test_windows")
    )
    assert [each.get("src") for each in page.all("img")] == [
        f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    ]
    assert page.section("v1-concerns").count("Unreadable the screenshot of") == 2
    assert "1 test passes in a fresh copy" in page.text("header")


def test_words_stay_text_in_markdown():
    outcome = outcome_of(with_evidence([Evidence(1, "adds", "unverified")]))
    for words in (
        MARKUP,
        "a | b \\| c `d | e` `f\\` \\`g`\n\n| h |\n# i",
        "[link](http://a.example) ![image](//a.example) <https://a.example> www.a.example a@b.example",
        "@name `@org/team` fixes owner/repo#3, closes #12, GH-7, !8 and &#64;name",
        "1. **bold** _thin_ ~~gone~~ <!-- hidden ``` $x$",
    ):
        outcome.requirements, outcome.unguarded = [Evidence(1, words, "unverified", note=words)], [words]
        text = markdown.render(outcome, str)
        page = rendered(text)
        plain = "".join(words.replace("`", "").split())
        cells = [re.sub(r"[\s\u200b`]", "", "".join(each.itertext())) for each in page.all("td")]
        assert cells == ["?unverified", f"1.{plain}", plain]
        inside = {each.tag for place in ("td", "li") for each in page.all(f"{place}//*")}
        assert inside <= {"code"} and len(page.all("li")) == 2
        assert not re.search(r"[@#]\w|!\d|GH-\d|://|www\.", text)


def test_no_path_or_passed_value_is_in_the_markdown(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE", "postgres-of-the-shop")
    private = ["postgres-of-the-shop", "hunter2", "MODE=on", str(tmp_path), str(Path.home() / "notes")]
    notes = [f"see {each} at /api/users" for each in private] + ["x" * 230 + private[0], f"file://{tmp_path}"]
    build = with_evidence([Evidence(1, "adds", "verified")], unguarded=notes)
    store_variables(build.folder, {"DATABASE": None, "PIN": "hunter2", "MODE": "on"})
    text = hive("report", "--markdown").stdout.replace("\u200b", "").replace("\\", "")
    assert [each for each in [*private, "postgres"] if each in text] == [] and text.count("/api/users") == 5
    assert "hunter2" not in report().html


@pytest.mark.parametrize("filler", ["|", "@a"])
def test_markdown_fits_a_pull_request(filler):
    outcome, long = outcome_of(with_evidence([Evidence(1, "adds", "verified")])), filler * 500
    outcome.requirements = [Evidence(number, long, "unverified", note=long) for number in range(300)]
    outcome.unguarded = outcome.flaky = [long] * 100
    outcome.protected, outcome.checks = (
        [ProtectedChange(long, "", "changed")] * 100,
        {f"{long}{n}": True for n in range(99)},
    )
    text = markdown.render(outcome, str)
    assert len(text) < 65_536 and "and 260 more" in text
