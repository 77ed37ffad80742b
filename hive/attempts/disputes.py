"""When a red test, rather than the code, may be what is wrong."""

from hive.attempts.spec import Attempt
from hive.i18n import english
from hive.roles.replies.objects import reason_to_give_up
from hive.roles.reviewer import rule_on_tests
from hive.storage.records import AttemptResult, Failure, Ruling


def dispute(attempt: Attempt, result: AttemptResult, failure: Failure) -> list[Ruling]:
    """Ask about tests that alone stand between this code and a pass, once they have stayed red."""
    if failure.gate == "checks":
        # The findings are in the tester's file, which the Coder may not change.
        reason = f"{failure.summary}.\n{failure.detail}"
        return [Ruling(path, "rewrite", reason) for path in failure.disputable if attempt.spec.may_dispute]
    upheld = {
        ruling.test
        for earlier in attempt.spec.history
        for ruling in earlier.rulings
        if ruling.ruling == "stands"
    }
    red_before = {
        test.rpartition("::")[2] for earlier in attempt.spec.history for test in earlier.gates.failed
    }
    examples_pass = attempt.spec.has_proving_check and all(result.gates.checks.values())
    if examples_pass and not attempt.context.policies["tester"].writes_sound_tests:
        reason = english("a small model wrote it, and the code passes your own checks")
        return [Ruling(test, "strike", reason) for test in failure.disputable]
    plea = reason_to_give_up(result.remarks)
    stayed_red = red_before.intersection(failure.disputable) or attempt.spec.is_last_chance or plea
    disputed = [test for test in failure.disputable if test not in upheld]
    if not (attempt.spec.may_dispute and disputed and stayed_red):
        return []
    contested = Failure(failure.gate, failure.summary, failure.detail, disputed)
    tree, path = attempt.services.store.tree(result.tree), attempt.task.tests
    tests = tree.diff_since(attempt.base, [path]) if path in attempt.base else tree.text(path)
    return rule_on_tests(attempt, tree, tests, contested, examples_pass, plea)
