"""When a red test, rather than the code, may be what is wrong."""

from hive.i18n import english
from hive.orchestrator.job import Job
from hive.roles.reviewer import rule_on_tests
from hive.storage.records import AttemptResult, Failure, Ruling
from hive.workspace.trees import Tree


def dispute(job: Job, result: AttemptResult, failure: Failure, tree: Tree) -> list[Ruling]:
    """Ask about tests that alone stand between this code and a pass, once they have stayed red."""
    team, task = job.bench.team, job.bench.task
    if failure.gate == "checks":
        # The findings are in the tester's file, which the Coder may not change.
        reason = f"{failure.summary}.\n{failure.detail}"
        return [Ruling(path, "rewrite", reason) for path in failure.disputable if job.may_dispute]
    upheld = {
        ruling.test for earlier in job.history for ruling in earlier.rulings if ruling.ruling == "stands"
    }
    red_before = {test.rpartition("::")[2] for earlier in job.history for test in earlier.gates.failed}
    examples_pass = job.has_proving_check and all(result.gates.checks.values())
    if team.small and examples_pass:
        # Most of what a small model asserts is wrong, and as a Reviewer it cannot tell which.
        reason = english("a small model wrote it, and the code passes your own checks")
        return [Ruling(test, "strike", reason) for test in failure.disputable]
    stayed_red = red_before.intersection(failure.disputable) or job.is_last_chance
    disputed = [test for test in failure.disputable if test not in upheld]
    if not (job.may_dispute and disputed and stayed_red):
        return []
    contested = Failure(failure.gate, failure.summary, failure.detail, disputed)
    return rule_on_tests(team, job.bench.key, task, tree.text(task.tests), contested, examples_pass)
