"""The Planner splits a brief into tasks."""

from collections import Counter

from hive.recipes.ecosystems import ecosystem
from hive.recipes.recipe import Part, Recipe
from hive.repo.excerpts import key_files
from hive.roles import schemas
from hive.roles.exploration import Exploration
from hive.roles.given_change import interface_of
from hive.roles.pace import WRITING_TOOLS
from hive.roles.plan_basis import PlanBasis
from hive.roles.plan_rules import Plan, checked_plan
from hive.roles.policy import ReplyFormat
from hive.roles.runner import RoleCall, RoleReply, RoleRunner
from hive.roles.working_copy import Workplace
from hive.storage.records import Launch
from hive.text import clip
from hive.workspace.trees import Tree


def make_plan(
    runner: RoleRunner,
    place: Workplace,
    basis: PlanBasis,
    setback: tuple[str, str] | None,
    launch: Launch | None,
) -> tuple[Plan, Exploration | None]:
    """`setback` says why the last plan did not hold: a summary, and the details."""
    context, policy = runner.context, runner.context.policies["planner"]
    recipe, words = context.recipe, context.words.text
    hidden, red = runner.opening.secrets.hides, basis.diagnosis

    def prompt(room: int, has_tools: bool) -> str:
        return context.prompt(
            "planner",
            "planner/plan.md",
            project=runner.opening.map_of(basis.tree, room, has_tools=has_tools),
            has_changed=basis.tree.sha != context.origin,
            files=key_files(basis.tree, words, room // 5, hidden=hidden)
            if policy.reads_code and basis.tree.sha != context.origin
            else [],
            failing=[
                (test.lstrip(":"), clip(message, 600))
                for test, (_, message) in list(red.failing.items())[:10]
            ],
            findings={name: clip(output, room // 8) for name, output in red.findings.items()},
            change=clip(interface_of(basis.head, basis.tree, recipe), room // 6) if basis.head else "",
            has_tools=has_tools,
            roles=[role for role in context.roles.values() if role.assignable],
            accepted=basis.accepted,
            unfinished=basis.unfinished,
            hindered=basis.hindered,
            uncovered=sorted(basis.uncovered | basis.owed),
            setback=setback and {"summary": setback[0], "detail": clip(setback[1], room // 4)},
            launch=launch,
            amended=basis.amended,
            log=context.log,
            test_example=" or ".join(_test_example(recipe, part, basis.tree) for part in recipe.parts),
            package_formats=[
                ecosystem(part.ecosystem).package_format for part in recipe.parts if not recipe.is_stack
            ],
        )

    usual = ReplyFormat(schemas.PLAN, _guide(existing=bool(basis.tree.entries)))
    form = policy.plan_format(usual, "\n".join([words, *context.commands]), context.brief, recipe, basis)
    reasks = context.settings.orchestrator.max_reasks
    call = RoleCall(
        "planner",
        basis.key,
        "plan",
        prompt,
        place,
        paths=runner.opening.likely_files(basis.tree),
        reasks=reasks,
    )

    def read(reply: RoleReply) -> tuple[Plan, Exploration | None]:
        return checked_plan(reply.fields(form), basis, context), _exploration(runner, reply, basis)

    return runner.run(call, read, schemas.as_guide(form.guide))


def _exploration(runner: RoleRunner, reply: RoleReply, basis: PlanBasis) -> Exploration | None:
    """None if a tester would see the code in it: the Planner's own draft, or the change that is judged."""
    calls = [call for message in reply.messages for call in message.tool_calls]
    has_written = reply.tree.sha != basis.tree.sha or any(call.name in WRITING_TOOLS for call in calls)
    # A conversation that was cut short ends in notices that would hurry the next role too.
    if not calls or has_written or basis.head or reply.unfinished:
        return None
    # It holds an earlier Planner's reading too, whose files are older.
    tree = runner.exploration.tree if runner.exploration else basis.tree.sha
    return Exploration(basis.version, tree, reply.setting, tuple(reply.messages))


def _test_example(recipe: Recipe, part: Part, tree: Tree) -> str:
    """An old test from the folder that has most."""
    tests = recipe.test_files(part, tree.entries)
    folders = Counter(path.rpartition("/")[0] for path in tests)
    usual = max(reversed(tests), key=lambda path: folders[path.rpartition("/")[0]], default="")
    return usual or part.rooted(part.test_example).replace("{name}", "NAME")


def _guide(*, existing: bool) -> schemas.Schema:
    task = schemas.PLAN["properties"]["tasks"]["items"]
    names = ("id", "title", "role", "files", "tests", "depends_on", "requirements", "interface", "packages")
    tasks = schemas.listing(
        schemas.asking_for(task, (*names, "dev_packages", "read", "commit", "proofs") if existing else names),
        minItems=1,
    )
    return schemas.record({"tasks": tasks}, {"run": schemas.PLAN["properties"]["run"]})
