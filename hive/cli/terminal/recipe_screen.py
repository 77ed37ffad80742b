"""A recipe as text: each command, where it came from, and what was proved."""

from collections.abc import Iterator

from hive.cli.terminal.evidence import Line, unguarded_lines
from hive.i18n import tr, translated
from hive.orchestrator.survey import PartSurvey, Survey
from hive.recipes.recipe import DETECTION, SETUP_ROLE, STACK, Part, Recipe
from hive.text import clip, duration, one_line

_WIDTH = 150


def survey_lines(survey: Survey) -> Iterator[Line]:
    recipe = survey.recipe
    origins = {DETECTION: tr("detected"), SETUP_ROLE: tr("from the setup role"), STACK: tr("from its stack")}
    origin = origins.get(recipe.source) or tr("from {path}", path=recipe.source)
    status, colour = (tr("PROVED"), "green") if survey.proved else (tr("NOT PROVED"), "red")
    yield f"{status}  {survey.project}, {origin}", colour
    for part, found in zip(recipe.parts, survey.parts, strict=True):
        yield ""
        yield part.label, "cyan"
        yield from _commands(part)
        yield from _checks(part, survey, f"{part.folder}/: " * bool(part.folder))
        yield from _proof(part, found, survey)
    if recipe.checks or recipe.formatters:
        yield ""
        yield tr("The whole repository"), "cyan"
        yield from _checks(recipe, survey, "")
    yield from unguarded_lines(survey.unguarded)
    yield ""
    if survey.saved:
        yield tr("Saved as {path}. Builds use it from now on, with your edits.", path=survey.saved)
    elif not survey.proved:
        yield tr("Pass what it needs with --env NAME=VALUE, or run `hive recipe --save` and edit the file.")
    elif recipe.source in (DETECTION, SETUP_ROLE):
        yield tr("To change it, run `hive recipe --save` and edit the file.")


def _row(name: str, text: str, source: str = "") -> str:
    return f"  {name:<9}{one_line(text, _WIDTH)}" + (f"  ← {source}" if source else "")


def _commands(part: Part) -> Iterator[str]:
    rows = {
        "requires": [", ".join(part.requires)],
        "tools": [", ".join(part.tools)],
        "services": [", ".join(service.name for service in part.services)],
        "setup": [*part.setup, part.install],
        "build": [part.build],
        "prepare": [part.prepare],
        "test": [part.test],
        "lock": [part.lock],
    }
    for name, texts in rows.items():
        for number, text in enumerate(filter(None, texts)):
            yield _row("" if number else name, text, "" if number else part.sources.get(name, ""))


def _checks(owner: Part | Recipe, survey: Survey, prefix: str) -> Iterator[str]:
    states = {
        "green": tr("green"),
        "red": tr("red now, so only new findings block"),
        "unavailable": tr("cannot be run"),
    }
    for check in owner.checks:
        state = states.get(survey.checks.get(prefix + check.name, ""))
        yield _row("check", check.command, check.source) + (f"  ({state})" if state else "")
    yield from (_row("format", check.command, check.source) for check in owner.formatters)


def _proof(part: Part, found: PartSurvey, survey: Survey) -> Iterator[Line]:
    if found.problem:
        first, _, rest = translated(found.problem).partition("\n")
        yield f"  ✗ {first}", "red"
        yield from (f"    {line}" for line in clip(rest, 2500).splitlines())
    if found.problem or not survey.proved:
        return
    yield "  ✓ " + tr("it sets up from clean, in {time}", time=duration(survey.setup_seconds)), "green"
    if part.is_weak:
        yield "  ✓ " + tr("its test command ends with status 0"), "green"
        return
    if found.listed:
        yield "  ✓ " + tr("tests that load: {count:,}", count=found.listed), "green"
    if found.shows_red:
        yield "  ✓ " + tr("a planted failing test shows red"), "green"
    if found.passed is not None and found.listed:
        counts = {"passed": found.passed, "failed": len(found.failed), "skipped": found.skipped}
        summary = tr(
            "{passed:,} pass, {failed:,} fail and {skipped:,} are skipped, in {time}",
            time=duration(found.seconds),
            **counts,
        )
        yield f"  {'!' if found.failed else '✓'} {summary}", "yellow" if found.failed else "green"
        yield from (f"      {one_line(test, _WIDTH)}" for test in found.failed[:5])
