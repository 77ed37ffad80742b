"""A version that only merges a moved base. No model is asked: what was proved before has to hold again."""

from collections.abc import Iterator

from hive.builds.checkpoint import Checkpoint
from hive.builds.store import Build
from hive.i18n import english
from hive.storage.records import Brief, Evidence
from hive.workspace.trees import Tree


def merged_brief(build: Build, checkpoint: Checkpoint) -> Brief:
    assert checkpoint.brief
    return Brief(
        name=checkpoint.brief.name,
        summary=english("The moved base is merged in, and the work is verified again."),
        requirements=[entry.text for entry in earlier_evidence(build, checkpoint)],
        version=checkpoint.version,
    )


def earlier_evidence(build: Build, checkpoint: Checkpoint) -> list[Evidence]:
    """Of every requirement that the branch holds, as it was last judged."""
    verifications = filter(None, map(build.verification, checkpoint.lineage()))
    return list({entry.text: entry for each in verifications for entry in each.evidence}.values())


def earlier_tests(build: Build, checkpoint: Checkpoint) -> Iterator[tuple[str, str]]:
    """Each with its file. A later version may have retired some, and a person may have renamed them."""
    tree: Tree = build.store.tree_of(checkpoint.versions[-1].merge)
    for entry in earlier_evidence(build, checkpoint):
        for path, _, name in (test.partition("::") for test in entry.tests):
            if name and name in tree.text(path):
                yield path, name


def evidence_again(entry: Evidence, number: int, passed: list[str]) -> Evidence:
    if tests := [test for test in entry.tests if test in passed]:
        return Evidence(number, entry.text, "verified", tests, english("they still pass after the merge"))
    if entry.status == "inspected":
        return Evidence(number, entry.text, "inspected", note=entry.note)
    return Evidence(
        number, entry.text, "kept", note=english("met by an earlier version, whose tests still pass")
    )
