"""What `hive verify` leaves when it refuses a change: the evidence so far, and the failing tests as a patch."""

from hive.attempts.joining import without
from hive.orchestrator.context import BuildContext
from hive.orchestrator.evidence import gather_evidence
from hive.orchestrator.preparation import prepare
from hive.storage.files import write_atomic
from hive.storage.records import Changes, Verification
from hive.workspace.git import git_bytes


def record_refusal(context: BuildContext) -> None:
    build, checkpoint = context.build, context.checkpoint
    head, failing = build.store.tree(checkpoint.versions[-1].head), Changes()
    if checkpoint.current and not checkpoint.accepted:
        result = build.result(checkpoint.current, checkpoint.tasks[checkpoint.current].attempt)
        evidence, unguarded = gather_evidence(context, results=[result]), prepare(context).unguarded
        build.save(
            Verification(
                version=checkpoint.version,
                tree=result.tree,
                gates=result.gates,
                evidence=evidence,
                unguarded=unguarded,
            )
        )
        if (suite := result.suite) and result.gates.failed:
            passing = {name for name in suite.names if f"{suite.path}::{name}" not in result.gates.failed}
            failing = without(suite, head, passing).files
    elif checkpoint.look and checkpoint.look.tests:
        failing = checkpoint.look.tests.files
    build.failing_tests.unlink(missing_ok=True)
    if failing and context.delivers:
        patch = git_bytes(
            build.store.folder, "diff-tree", "-p", "--binary", head.sha, head.overlay(failing).sha
        )
        write_atomic(build.failing_tests, patch)
