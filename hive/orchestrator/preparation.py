"""Preparing a version's work: its recipe, the user's checks and the baseline. This installs, and may take long."""

from dataclasses import replace
from pathlib import Path

from hive.attempts.assembly import Assembler, retired_tests
from hive.gates.dynamic.baseline import Baseline
from hive.gates.dynamic.user_checks import programs_of
from hive.gates.examples.reading import UserChecks, read_checks
from hive.i18n import english
from hive.models.images import as_image
from hive.orchestrator.baseline import baseline_of, excusing
from hive.orchestrator.context import BuildContext, BuildSetup
from hive.orchestrator.readiness import on_users_path, proved_recipe, require_loopback, require_programs
from hive.recipes.ecosystems import LANGUAGES, ecosystem
from hive.recipes.environments import Project
from hive.recipes.recipe import Recipe
from hive.recipes.search import BrokenTests, Proved, Search
from hive.recipes.stacks import Stack
from hive.recipes.variables import stored_variables
from hive.roles.context import RoleContext, Words
from hive.roles.runner import RoleRunner
from hive.roles.setup import SetupRole
from hive.roles.small.policy import policy_for
from hive.storage.records import Brief, RepositoryInfo
from hive.text import clip, one_line
from hive.workspace.trees import Tree


def prepare(context: BuildContext) -> BuildSetup:
    """Done again only when what it rests on changes. No role is paid before the project is known to run here."""
    checkpoint = context.checkpoint
    draft = (checkpoint.drafts, checkpoint.has_confirmed_brief, len(checkpoint.versions[-1].answers))
    if (
        basis := (checkpoint.version, checkpoint.stack, checkpoint.hint, checkpoint.advised, draft)
    ) not in context.prepared:
        context.prepared.clear()
        context.prepared[basis] = _prepare(context)
    return context.prepared[basis]


def _prepare(context: BuildContext) -> BuildSetup:
    checkpoint, journal = context.checkpoint, context.journal
    origin, roles = context.build.store.tree_of(checkpoint.versions[-1].start), _role_context(context)
    merge = checkpoint.versions[-1].merge
    roles = replace(roles, origin=origin.sha, merged=merge and context.build.store.tree_of(merge).sha)
    project, proved = _project(context, roles, origin)
    environments = context.services.environments(project, context.settings)
    environments.require_toolchain()
    roles = replace(roles, recipe=project.recipe)
    assembler = Assembler.of(roles, origin)
    checks = _user_checks(context, roles.words, assembler.brief, origin, project.recipe)

    def is_to_come(program: str) -> bool:
        is_tool = any(ecosystem(name).is_dev_package(program) for name in LANGUAGES)
        return program in roles.words.text or not (project.existing or is_tool)

    def require(baseline: Baseline) -> None:
        require_programs(
            [name for name in baseline.not_found if name in programs_of(checks.commands)], is_to_come
        )
        if baseline.unloadable and project.existing and not checkpoint.options.allow_broken_tests:
            raise BrokenTests(baseline.unloadable)

    proof = proved.proof if proved else None
    baseline = baseline_of(assembler, environments, checks, proof, journal, checkpoint.version, require)
    unguarded = (
        [] if not project.existing else proved.unguarded if proved else _unguarded_by(roles.stack, baseline)
    )
    for number, note in enumerate(unguarded):
        journal.note(note, f"v{checkpoint.version}.unguarded{number}")
    runner = RoleRunner(replace(roles, notes=_recalled(context, roles.words.request)), context.services)
    baseline = excusing(baseline, retired_tests(assembler.brief, origin, project.recipe))
    return BuildSetup(runner, project, environments, assembler, checks, baseline, unguarded)


def _role_context(context: BuildContext) -> RoleContext:
    checkpoint, request, stack = (
        context.checkpoint,
        context.build.request,
        context.stacks[context.checkpoint.stack],
    )
    # The code and its tests hold the rest, so that a change costs no more for coming late.
    lineage = [number for number in checkpoint.lineage() if not checkpoint.versions[number - 1].merge]
    blobs = (context.build.store.blob(entry.split()[1]) for entry in checkpoint.versions[-1].images)
    images = tuple(filter(None, map(as_image, blobs)))
    earlier = [_words_of(context, number).text for number in dict.fromkeys(lineage[:1] + lineage[-1:])]
    return RoleContext(
        settings=context.settings,
        roles=context.roles,
        policies={name: policy_for(is_small=checkpoint.is_small(name)) for name in context.roles},
        stack=stack,
        recipe=stack.recipe,
        words=replace(
            _words_of(context, checkpoint.version), earlier=earlier, hint=checkpoint.hint, images=images
        ),
        brief=checkpoint.brief
        if checkpoint.brief and checkpoint.brief.version == checkpoint.version
        else None,
        commands=checkpoint.options.checks,
        existing=bool(request.existing),
        focus=request.folder,
        repository=request.existing or checkpoint.project,
        start=checkpoint.versions[-1].start,
        log=checkpoint.versions[-1].log,
    )


def _words_of(context: BuildContext, number: int) -> Words:
    version = context.checkpoint.versions[number - 1]
    return Words(version.request or context.build.request.idea, version.answers, quoted=version.quoted)


def _project(context: BuildContext, roles: RoleContext, origin: Tree) -> tuple[Project, Proved | None]:
    checkpoint, request, stack = context.checkpoint, context.build.request, roles.stack
    options, repository = checkpoint.options, checkpoint.versions[-1].repository
    programs = programs_of(options.checks)
    own = (
        stack if stack.custom or not stack.test else ecosystem(stack.ecosystem).with_programs(stack, programs)
    )
    project = Project(
        Recipe((own,)),
        existing=roles.existing,
        name=request.existing or f"new {stack.name}",
        repository=repository or RepositoryInfo(),
        passed=stored_variables(context.build.folder, options.env),
        programs=on_users_path(programs),
        focus=request.folder,
    )
    environments = context.services.environments(project, context.settings)
    require_loopback(environments, roles.words.text, Assembler.of(roles, origin).brief)
    if stack.test and not repository:
        return (
            project,
            None,
        )  # a version that was begun before there were recipes has its stack's results on record
    tree = origin if origin.entries or project.existing else origin.with_files(stack.files_for("project"))
    place = request.existing or checkpoint.project
    search = Search(environments, tree, stack, Path(place) if place else None, bool(options.stack), programs)
    search = replace(search, trusts_working_files=not checkpoint.only_judges)
    role = SetupRole(RoleRunner(roles, context.services), environments, tree)
    repair = role.repair if roles.policies["setup"].repairs_recipes else None
    proved = proved_recipe(
        search, context.journal, checkpoint.version, repair, allow_broken=options.allow_broken_tests
    )
    return replace(project, recipe=proved.recipe) if proved else project, proved


def _user_checks(
    context: BuildContext, words: Words, brief: Brief, origin: Tree, recipe: Recipe
) -> UserChecks:
    """Earlier versions' `>>>` examples are tests in the project by now. Their commands carry over."""
    confirmed = ["\n\n".join(brief.examples)] if brief.confirmed_by in ("user", "--brief") else []
    part = next((part for part in recipe.parts if part.ecosystem == "python"), recipe.parts[0])
    home = part.rooted(
        next((each for each in part.test_folders if "test" in each), (*part.test_folders, "tests")[0])
    )
    names = (
        f"{home}/test_user_examples{f'_{n}' if n > 1 else ''}.py" for n in range(1, len(origin.entries) + 2)
    )
    path = next(name for name in names if name not in origin)
    checks = read_checks([words.own_text, *confirmed], context.checkpoint.options.checks, path)
    if part.is_weak or not part.is_test(path):
        unread = (*checks.unread, *(f">>> {example.source}" for example in checks.python))
        checks = replace(checks, python=(), path="", unread=unread)
    for number, line in enumerate(checks.unread[:10]):
        key = f"v{context.checkpoint.version}.unread{number}"
        context.journal.note(english("This example is not run as a check: {line}", line=clip(line, 200)), key)
    superseded = {step.source for session in checks.sessions for step in session}
    superseded |= {entry.removeprefix("$ ") for entry in brief.changing}
    older = read_checks(
        _words_of(context, number).own_text for number in context.checkpoint.lineage()
    ).sessions
    kept = [session for session in older if not superseded & {step.source for step in session}]
    return replace(checks, sessions=(*kept, *checks.sessions))


def _recalled(context: BuildContext, request: str) -> list[str]:
    """Fixed once, so that a resume sees the prompts that an unbroken run would."""
    key = f"v{context.checkpoint.version}.recall"
    if (notes := context.journal.find(key, list[str])) is None:
        from hive.learning.library import recall

        notes = recall(context.settings, request)
        summary = english("recalled {count} notes from earlier builds", count=len(notes)) if notes else ""
        context.journal.record("note", summary, notes, key=key)
    return notes


def _unguarded_by(stack: Stack, baseline: Baseline) -> list[str]:
    if baseline.unloadable:
        why = one_line(baseline.unloadable, 240)
        return [
            english(
                "Old tests of {part} could not be run, and guard nothing: {why}", part=stack.name, why=why
            )
        ]
    return (
        []
        if baseline.passing
        else [
            english(
                "No old test passes under the {stack} stack, so none guards what already works.",
                stack=stack.name,
            )
        ]
    )
