"""Giving a role the toolkits that its profile names."""

from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from hive.repo.editor import Editor
from hive.repo.paths import Hidden
from hive.roles.context import RoleContext
from hive.roles.conversation import RoleConversation
from hive.roles.profiles import Role
from hive.roles.services import Services
from hive.roles.tools.commands import Commands
from hive.roles.tools.files import TreeFileToolkit
from hive.runtime import Tool
from hive.settings.secrets import known_secrets, redact
from hive.tools.context import ToolContext
from hive.tools.explore import ExploreToolkit
from hive.tools.registry import open_tools


async def open_role_tools(
    role: Role,
    agent_id: str,
    context: RoleContext,
    services: Services,
    conversation: RoleConversation,
    held: AsyncExitStack,
    *,
    editor: Editor,
    hidden: Hidden,
    most_characters: int,
) -> list[Tool]:
    copy, limits = conversation.files, context.settings.tools
    held.callback(copy.close)
    commands = Commands(
        copy, allows_programs=limits.shell_allow_dev_commands, most_characters=most_characters
    )
    history = Path(context.repository) if context.repository else None
    toolkits = {
        "explore": ExploreToolkit(lambda: copy.tree, history=history, start=context.start, hidden=hidden),
        "file": TreeFileToolkit(copy, editor, hidden, limits),
        "shell": commands,
        "project": commands.project,
    }
    tools = ToolContext(
        workspace=services.folder,
        state_dir=services.folder / "toolkits",
        agent_id=agent_id,
        settings=context.settings,
        model=conversation,
        sandbox=services.sandbox,
        may_write=copy.place.may_write,
        toolkits=toolkits,
        tool_runner=conversation.run_tool,
    )
    names = [
        name for name in role.tools if name.strip().lower().partition(".")[0] in toolkits and ":" not in name
    ]
    if len(names) < len(role.tools) and copy.place.environments:
        checkout, copy.is_pinned, names = copy.checkout(), True, list(role.tools)
        tools = replace(tools, workspace=checkout.folder, policy=checkout.policy, env=checkout.env)
    opened = await held.enter_async_context(open_tools(names, tools))
    if foreign := [each.name for each in opened if each.owner not in (*toolkits, "git")]:
        conversation.foreign_tools = dict.fromkeys(
            foreign, partial(redact, secrets=known_secrets(context.settings))
        )
    return opened
