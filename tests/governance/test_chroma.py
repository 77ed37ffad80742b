"""The real ChromaDB and MiniLM. Needs the `memory` extra."""

import json
import subprocess
import sys

import pytest

from governance import vector_index
from governance.hive_memory import HiveMemory
from governance.vector_index import VectorIndex
from hive.learning.library import learn, recall
from hive.settings.paths import hive_home
from hive.settings.schema import Settings
from tests.governance.ideas import score
from tests.support.upkeep import calculator, diary, hive

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not vector_index.available(), reason="needs the memory extra"),
]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def test_the_labelled_ideas(tmp_path):
    assert score(HiveMemory(tmp_path / "records", VectorIndex(tmp_path / "index", MINILM))) == (15, [])


def test_search_by_meaning_survives_damage_and_honours_forgetting():
    learn(Settings(), calculator())
    learn(Settings(), diary())

    def nearest():
        result = hive("memory", "search", "doing sums", "--domain", "projects", "--json")
        assert result.stderr == ""
        return [record["build"] for record in json.loads(result.stdout)]

    assert nearest() == ["b1", "b2"]
    (hive_home() / "chroma_db/chroma.sqlite3").write_bytes(b"damaged" * 999)
    assert nearest() == ["b1", "b2"]
    assert len(recall(Settings(), "A calculator")) == 3
    assert "ChromaDB with" in hive("doctor", "--offline").output
    hive("memory", "forget", "b1")
    assert nearest() == ["b2"]


def test_processes_can_share_an_index(tmp_path):
    script = """
import sys
from pathlib import Path
from governance.vector_index import VectorIndex

index = VectorIndex(Path(sys.argv[1]), "angles", lambda texts: [[1.0, float(text)] for text in texts])
for size in range(1, 12):
    documents = {f"{sys.argv[2]}{n}": str(n / 4) for n in range(size)}
    [(nearest, _)] = index.search("shared", documents, str((size - 1) / 4), 1)
    assert nearest == f"{sys.argv[2]}{size - 1}", nearest
"""
    processes = [subprocess.Popen([sys.executable, "-c", script, tmp_path / "index", name]) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
