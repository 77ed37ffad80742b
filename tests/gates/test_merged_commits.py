"""The benchmark that puts a repository's history before the static gates."""

from benchmarks.static_gates import main
from hive.workspace.git import git
from tests.support.team import ADD, TEST_ADD


def test_rejections_doubts_and_rulings_are_reported(tmp_path, capsys):
    git(tmp_path, "init", "--quiet")
    for files in (
        {"calc.py": ADD, "test_calc.py": TEST_ADD},
        {"calc.py": ADD + "# TODO: subtract\n"},
        {"test_calc.py": TEST_ADD.replace("==", ">=")},
        {"calc.py": "def add(:\n"},
    ):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        git(tmp_path, "add", *files)
        git(tmp_path, "commit", "--quiet", "-m", "Change")
    assert main([str(tmp_path)]) == 1
    shown = capsys.readouterr().out
    assert "All: 3 commits, 1 rejected, 1 with doubts (1 in all), 1 need rulings (1 in all)" in shown
    assert "ruling (changed) test_calc.py::test_add" in shown
    assert main([str(tmp_path), "--skip", "1", "--count", "1"]) == 0
    assert "All: 1 commits, 0 rejected, 0 with doubts" in capsys.readouterr().out
