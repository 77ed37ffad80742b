"""What keeps a build from paying twice for the same reading, or the same work."""

import pytest

from tests.support.repositories import SUB, calculator, changed, delivered, repository, subtraction
from tests.support.team import ADD, PASS, Team, asked, files, plan, task


def test_the_code_that_a_request_is_about_is_sent_once_in_the_shared_beginning(quick, tmp_path):
    ran = changed(calculator(tmp_path), subtraction(), "Add sub(a, b) beside add in calc.py.")
    assert len({seen.turns[0]["content"] for seen in ran.server.requests}) == 1
    for role in ("architect", "planner", "tester", "coder"):
        [seen] = asked(ran.server, role)
        assert ADD in seen.turns[0]["content"] and seen.text.count(ADD) == 1


def test_documents_to_be_built_from_are_shared_whole_and_others_are_not(quick, tmp_path):
    documents = {f"docs/part{number}.md": f"Rule {number}.\n" + "Filler.\n" * 1000 for number in range(5)}
    for request, is_shared in (("Implement the library in docs/.", True), ("Mend a typo.", False)):
        project = repository(tmp_path / str(is_shared), documents)
        ran = changed(project, Team(architect="GIVE UP: enough"), request)
        assert (
            all(text in ran.server.requests[0].turns[0]["content"] for text in documents.values())
            == is_shared
        )


@pytest.mark.heavy
def test_a_task_that_only_lacked_a_file_keeps_its_tests_and_code(quick, tmp_path):
    old = "import calc\n\n\ndef test_no_sub():\n    assert not hasattr(calc, 'sub')\n"
    ruling = {"name": "tests/test_old.py::test_no_sub", "called_for": True, "reason": "It asks for sub."}
    team = subtraction(
        planner=[plan(), plan(task(files=["calc.py", "tests/test_old.py"]))],
        coder=[
            files({"calc.py": ADD + SUB}) + "GIVE UP: test_no_sub forbids it.",
            "DELETE tests/test_old.py",
        ],
        reviewer=PASS | {"protected": [ruling]},
    )
    ran = changed(calculator(tmp_path, {"tests/test_old.py": old}), team)
    assert ran.status == 0, ran.output
    assert (
        "its work is kept" in asked(ran.server, "planner")[1].text and len(asked(ran.server, "tester")) == 1
    )
    assert delivered(ran, "calc.py").decode() == ADD + SUB and b"def test_sub" in delivered(
        ran, "tests/test_calc.py"
    )


@pytest.mark.parametrize(
    ("request_", "is_chinese"),
    [
        ("Encode a host such as 納豆.example.org in the address.", False),
        ("给 `parse(text, strict)` 增加 mailto 支持", True),
    ],
)
def test_the_brief_is_asked_for_in_chinese_only_for_a_request_in_chinese(
    quick, tmp_path, request_, is_chinese
):
    ran = changed(calculator(tmp_path), Team(architect="GIVE UP: enough"), request_)
    assert ("in Chinese" in ran.server.requests[0].text) == is_chinese
