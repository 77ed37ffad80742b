"""The page's own words. They stand here, not in the templates, to be translated like any other message."""

from typing import Any

from hive.i18n import tr


def statuses() -> dict[str, str]:
    """Of tasks and of requirements."""
    return {
        "accepted": tr("accepted"),
        "running": tr("under way"),
        "interrupted": tr("interrupted"),
        "pending": tr("not started"),
        "dropped": tr("dropped"),
        "failing": tr("failing"),
        "passing": tr("passing so far"),
        "open": tr("no evidence yet"),
        "verified": tr("verified"),
        "kept": tr("kept"),
        "inspected": tr("inspected"),
        "unverified": tr("unverified"),
        "unmet": tr("unmet"),
    }


def page_words() -> dict[str, Any]:
    return {"status": statuses(), **_summary(), **_evidence(), **_work()}


def _summary() -> dict[str, Any]:
    return {
        "report": tr("HIVE build report"),
        "version": lambda number: tr("Version {number}", number=number),
        "versions": tr("Versions"),
        "project": tr("Project"),
        "commit": tr("Commit"),
        "best_work": tr("Best work, not passing"),
        "next": tr("Next"),
        "base": tr("Base"),
        "failing_tests": tr("Failing tests"),
        "requirements_met": tr("requirements met"),
        "requirements_passing": tr("requirements passing so far"),
        "checks_passing": tr("of your checks pass"),
        "tests_passing": lambda count: (
            tr("test passes in a fresh copy") if count == 1 else tr("tests pass in a fresh copy")
        ),
        "tasks_accepted": tr("tasks accepted"),
        "files_changed": lambda count: (
            tr("lines, in one file") if count == 1 else tr("lines, in {count:,} files", count=count)
        ),
        "tokens_in": lambda time: tr("tokens, in {time}", time=time),
        "spent_in": lambda time: tr("spent, in {time}", time=time),
        "unproved": tr("Not proved"),
        "concerns": tr("Worth knowing"),
        "no_concerns": tr("Nothing was overridden, struck, assumed or left unverified."),
        "assumed": tr("Assumed"),
        "assumed_count": lambda count: tr("Assumptions that nobody confirmed: {count}", count=count),
        "concern_count": lambda count: tr("{count} to look at", count=count),
        "more": lambda count: tr("and {count} more", count=count),
        "written": lambda time: tr("Written {time} from the build's records.", time=time),
        "caveat": tr("Models wrote the code, the reviews and the new tests, apart from your own checks."),
        "judges_caveat": tr(
            "Models wrote the requirements, the new tests and the reviews. Code ran the checks."
        ),
    }


def _evidence() -> dict[str, Any]:
    return {
        "requirements": tr("Requirements"),
        "requirements_lead": tr("A test counts as evidence only if it failed before the code existed."),
        "meaning": {
            "kept": tr("It asks only that behaviour stays as it was."),
            "inspected": tr("No command can show it, so it does not count as met."),
        },
        "second_look": tr("Second look"),
        "look_lead": tr(
            "A fresh verifier attacked the finished work. A finding counts only as a test that fails."
        ),
        "look_tried": lambda count: tr("Tests that it wrote: {count}", count=count),
        "sabotage": tr("Sabotage"),
        "sabotage_lead": tr("The work was broken on purpose, to see whether its tests notice."),
        "sabotage_counts": lambda tried, survived: tr(
            "Faults tried: {tried}. Not noticed: {survived}.", tried=tried, survived=survived
        ),
        "sabotage_missed": lambda number: tr(
            "The tests of requirement {number} noticed none.", number=number
        ),
        "screenshots": tr("Screenshots"),
        "no_room": tr("Left out to keep this page small."),
        "no_brief": tr("There is no brief yet."),
        "tests": lambda count: tr("1 test") if count == 1 else tr("{count} tests", count=count),
        "result": {True: tr("passes"), False: tr("fails"), None: tr("not run")},
        "request": tr("Your words"),
        "hint": tr("Hint"),
        "advice": tr("Advice during the build"),
        "checks": tr("Your checks"),
        "before": tr("Before"),
        "after": tr("After"),
        "no_checks": tr("You gave no example or --check, so no check here was written by you."),
        "assumptions": tr("Assumptions in the brief"),
        "examples": tr("Examples in the brief"),
        "confirmed": {
            "user": tr("You confirmed the brief."),
            "--yes": tr("Nobody confirmed the brief: the build ran with --yes."),
            "--brief": tr("You supplied the brief."),
            "": tr("The brief is not confirmed yet."),
        },
        "try_it": tr("Try it"),
        "launched": lambda command: tr("The fresh copy was started with: {command}", command=command),
        "strength": tr("Strength of the tests"),
        "coverage": tr("Lines covered"),
        "mutants": tr("Mutants caught"),
        "at_first": lambda killed, tried: tr(
            "At first {killed} of {tried} were caught. The tester then added:", killed=killed, tried=tried
        ),
        "untried": lambda count: tr("Mutants left untried: {count}", count=count),
        "uncovered": tr("Lines that no test runs"),
        "survivors": tr("Faults that no test noticed"),
    }


def _work() -> dict[str, Any]:
    return {
        "tasks": tr("Tasks"),
        "graph": tr("Tasks and their dependencies"),
        "files": tr("Files"),
        "test_file": tr("Tests"),
        "mends": tr("Tests to mend"),
        "clears": tr("Checks to clear"),
        "proofs": tr("Proof"),
        "proves": lambda number: tr("for requirement {number}", number=number),
        "skipped": tr("Skipped"),
        "depends_on": tr("Depends on"),
        "attempt": lambda number: tr("Attempt {number}", number=number),
        "attempts": lambda count: tr("{count} attempts", count=count),
        "unfinished": tr("not finished"),
        "gates": tr("Gates"),
        "green": lambda count: tr("green; tests passing: {count}", count=count),
        "reviewer": tr("Reviewer"),
        "dispute": tr("Dispute"),
        "verdict": tr("Verdict"),
        "ruling": {"stands": tr("stands"), "rewrite": tr("sent back"), "strike": tr("struck")},
        "opinion": {"pass": tr("pass"), "minor": tr("minor"), "fatal": tr("fatal")},
        "outcome": {"pass": tr("accepted"), "minor": tr("not accepted"), "fatal": tr("back to planning")},
        "merged": lambda number: tr("Attempt {number} is the one merged.", number=number),
        "setbacks": tr("Setbacks"),
        "notes": tr("Notes"),
        "timeline": tr("Timeline"),
        "orchestrator": tr("Orchestrator"),
        "worker": lambda number: tr("Worker {number}", number=number),
        "activity": {"gate": tr("gates"), "tool": tr("tools")},
        "pauses": tr("Dashed lines mark pauses, which are left out."),
        "changes": tr("Changes"),
        "file_status": {"A": tr("new"), "D": tr("deleted")},
        "binary": tr("binary"),
        "no_text": tr("No line of text changed."),
        "cut": tr("Shortened to keep this page small."),
        "whole_diff": tr("Not all of this diff is shown. For all of it:"),
        "cost": tr("Cost"),
        "role": tr("Role"),
        "model": tr("Model"),
        "calls": tr("Calls"),
        "input": tr("Input"),
        "cached": tr("Cached"),
        "output": tr("Output"),
        "dollars": tr("Dollars"),
        "share": tr("Share of tokens"),
        "total": tr("Total"),
        "all_versions": tr("All versions"),
        "unpriced": lambda count: tr(
            "{count:,} tokens have no known price, and no dollar figure.", count=count
        ),
    }
