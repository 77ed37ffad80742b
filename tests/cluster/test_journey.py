"""What travels to a worker, and what does not."""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hive.cluster.bundles import Courier
from hive.cluster.service import AttemptServer, StaysHere
from hive.engines.choice import Engines, External
from hive.errors import Stopped
from hive.orchestrator.workers import Workers
from hive.workspace.git import git
from hive.workspace.trees import TreeStore
from tests.support.server import ModelServer
from tests.support.team import IDEA, Team, build, configure

EDITS = st.dictionaries(st.sampled_from(["a.py", "b/c.py", "b/d/é.txt"]), st.text(max_size=20), min_size=1)


def ends(folder):
    stores = [TreeStore(Path(folder, name)) for name in ("near", "far")]
    for store in stores:
        store.create()
    return [(store, Courier(store)) for store in stores]


@settings(max_examples=6)
@given(st.lists(st.tuples(st.booleans(), EDITS), min_size=2, max_size=4))
def test_a_tree_that_either_end_names_arrives_whole(steps):
    with tempfile.TemporaryDirectory() as folder:
        pair, expected = ends(folder), {}
        sha = pair[0][0].tree_of("").sha
        for is_back, edits in steps:
            (here, sender), (there, receiver) = reversed(pair) if is_back else pair
            sha, expected = here.tree(sha).with_files(edits).sha, expected | edits
            receiver.unpack(sender.pack(f"see {sha}, not {'1' * 40}".encode()))
            assert dict(there.tree(sha).texts(expected)) == dict(here.tree(sha).texts(expected))
            assert there.tree(sha).entries.keys() == expected.keys()


def test_bundles_are_gits_own_and_hold_only_what_is_new(tmp_path):
    (here, sender), (there, _) = ends(tmp_path)
    first = here.tree_of("").with_files({"large": os.urandom(50_000).hex()})
    second = first.with_files({"small": "new"})
    bundles = [sender.pack(tree.sha.encode()) for tree in (first, second, second)]
    assert len(bundles[0]) > 50_000 and len(bundles[1]) < 1000 and not bundles[2]
    for bundle in bundles[:2]:
        (tmp_path / "sent.bundle").write_bytes(bundle)
        git(there.folder, "bundle", "unbundle", tmp_path / "sent.bundle")
    assert there.tree(second.sha).text("large") == first.text("large")


def test_no_credential_travels(quick, hermes_home, monkeypatch):
    key, jobs = "sk-test-0123456789abcdef", []
    monkeypatch.setenv("SOME_API_KEY", key)
    configure(
        hermes_home,
        mcp_servers={"tracker": {"command": "true", "env": {"LOGIN": "mcp-credential"}}},
        agent_overrides={"reviewer": {"base_url": "http://me:url-credential@model.invalid/v1"}},
    )

    def keep(workers, *attempt):
        jobs.append(attempt)
        raise Stopped("That is far enough.")

    monkeypatch.setattr(Workers, "perform", keep)
    with ModelServer(Team()) as server:
        workspace = build(server, IDEA).workspace
    [(spec, services, engines)] = jobs

    orders = AttemptServer(spec, services, engines)._orders
    assert IDEA.encode() in orders
    for private in (key, "mcp-credential", "url-credential", server.url, str(workspace)):
        assert private.encode() not in orders
    with pytest.raises(StaysHere, match="one of your keys"):
        AttemptServer(replace(spec, feedback=f"use {key}"), services, engines)
    with pytest.raises(StaysHere, match="reasonix runs only"):
        AttemptServer(spec, services, Engines(External(None, "reasonix", None, None, None)))


def test_the_default_pool_loads_nothing_of_the_cluster():
    script = "import sys, hive.api, hive.entry.turn; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "hive.orchestrator.workers" in loaded and not {"dask", "hive.cluster"} & set(loaded.split())
