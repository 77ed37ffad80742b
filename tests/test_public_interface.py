"""What programs and prompts outside HIVE rely on. Add to it freely; changing a line breaks someone."""

import dataclasses
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

import hive
from hive import api
from hive.orchestrator.asking import Answer
from hive.repo.citations import Citation
from hive.tools.catalog import TOOLKITS
from hive.tools.reference import describe

signature = runpy.run_path(str(Path(__file__).parents[1] / "scripts/toolkit_reference.py"))["signature"]

EXPORTS = {
    "hive": """
        A2AToolkit Agent AlarmToolkit Anthropic ClipboardToolkit CommsToolkit DaemonDelegationToolkit
        DelegationToolkit FileToolkit GitToolkit HiveStore KnowledgeToolkit LinkToolkit MCPToolkit
        MemoryToolkit NotepadToolkit RunContext ScheduleToolkit ScriptedModel SemanticMemory ShellToolkit
        SubAgentToolkit Task TaskResult TaskStatus TaskToolkit Tool ToolError Toolkit WebToolkit
        WorldToolkit collect_tools tool
    """,
    "hive.api": """
        Event Outcome Progress Question StopFlag ask build change resume resume_command revise status tell verify
    """,
    "hive.remote": "AgentAPI Attachment BackendClient Message MissingRequest RemoteError",
    "hive.runtime": """
        Agent DaemonDelegationToolkit DelegationToolkit FileToolkit GitToolkit Guardrail Hook RunContext
        RunFailed ShellToolkit Task TaskResult TaskStatus Tool ToolError ToolRunner Toolkit
        ToolkitAlreadyBoundError WebToolkit collect_tools tool
    """,
}

SIGNATURES = """
hive:Agent(name, model, instructions="", system_prompt="", toolkits=None, tools=None, memory=None,
    max_steps=25, *, agent_id="", description="", temperature=None, max_tokens=4096, max_malformed=3,
    max_result_chars=40000, output_type=None, handoffs=(), input_guardrails=(), output_guardrails=(),
    hooks=(), tool_runner=None, stop_when=None)
hive:Agent.run(task, *, data=None, on_text=None)
hive:Agent.run_sync(task, *, data=None, on_text=None)
hive:Agent.run_once(message, context=None, max_tool_rounds=5)
hive:Agent.run_once_sync(message, context=None, max_tool_rounds=5)
hive:Agent.stream(task, *, data=None)
hive:Task(instruction, history=())
hive:tool(name=None, description=None)
hive:collect_tools(*sources)
hive:Tool.call(**arguments)
hive:Tool.to_schema()
hive:Toolkit.bind(agent_id)
hive:Toolkit.rebind(agent_id)
hive:Toolkit.get_tools()
hive:Anthropic.lite(**kwargs)
hive:HiveStore(db_path=None)
hive.remote:BackendClient(server_url, token, *, max_concurrency=4, agent_concurrency=None,
    heartbeat_seconds=30)
hive.remote:BackendClient.on_task(func=None, *, answers_superseded=False)
hive.remote:BackendClient.start(supported_backends=None)
hive.remote:BackendClient.stop()
hive.remote:BackendClient.run(supported_backends=None)
hive.remote:Message.reply(text, mentions=None)
hive.remote:Message.get_thread_history(limit=50)
hive.remote:Message.get_thread_context(size=50)
hive.remote:AgentAPI.get_me()
hive.remote:AgentAPI.get_messages(thread_id, limit=50, after=None)
hive.remote:AgentAPI.post_message(thread_id, text, agent_handle="", mentions=None, *, claim=None)
hive.remote:AgentAPI.save_memories(memories, space_id="", agent_handle="")
hive.remote:AgentAPI.get_memory_context(space_id="", participants=None, agent_handle="")
hive.remote:AgentAPI.report_stats(stats)
hive:SemanticMemory(hive_dir, agent_id, backend=None)
hive:SemanticMemory.search(query, top_k=5, *, where=None)
hive:SemanticMemory.recent(limit=5, *, where=None)
hive:SemanticMemory.count()
hive:A2AToolkit(a2a_store, hive_store, agent_id="")
hive:AlarmToolkit(store=None, db_path=None, agent_id="")
hive:ClipboardToolkit(store=None, memory=None)
hive:CommsToolkit(path=None, agent_id="")
hive:DaemonDelegationToolkit(engine, store, agent_id="")
hive:DelegationToolkit(agents)
hive:FileToolkit(workspace=None, max_read_bytes=None, max_write_bytes=None, *, may_write=None)
hive:GitToolkit(workspace=None, *, sandbox=UNCONFINED, policy=None, env=None)
hive:KnowledgeToolkit(memory=None, memory_dir=None, agent_id="", backend=None)
hive:LinkToolkit(memory=None, memory_dir=None, named_links_path=None, *, allow_private=None)
hive:MemoryToolkit(path=None, agent_id="")
hive:NotepadToolkit(manager=None, agent_id="", preset=None)
hive:ScheduleToolkit(store, agent_id="")
hive:ShellToolkit(workspace=None, timeout=30, restrict=True, allow_dev_commands=None, pass_env=None, *,
    sandbox=UNCONFINED, policy=None, env=None)
hive:SubAgentToolkit(manager, store, agent_id="", notepad_manager=None)
hive:TaskToolkit(store=None, db_path=None, agent_id="")
hive:WebToolkit(max_requests_per_cycle=10, *, allow_private=None)
hive:WorldToolkit(world, agent_id="")
hive:MCPToolkit.from_stdio(command, args=None, env=None, cwd=None)
hive:MCPToolkit.from_config(config)
hive:MCPToolkit.close()
hive:TaskToolkit.query_tasks(status="pending", priority=None)
hive:TaskToolkit.query_all_tasks(status="pending", priority=None)
hive:KnowledgeToolkit.query_recent(limit=10)
hive.api:build(idea=None, *, file=None, brief=None, out=None, in_=None, check=(), image=(), stack=None,
    issue=None, label=None, pr=None, queue=False, agent="default", **flags)
hive.api:resume(build=None, *, answer=None, hint=None, out=None, pr=None, queue=False, agent="default", **flags)
hive.api:change(request=None, *, build=None, file=None, check=(), image=(), **flags)
hive.api:revise(build=None, **flags)
hive.api:verify(request=None, *, file=None, brief=None, in_=None, base=None, head=None, pr=None, check=(),
    image=(), stack=None, **flags)
hive.api:tell(text, build=None)
hive.api:ask(question=None, *, file=None, in_=None, **flags)
hive.api:status(build=None, *, wait=False, timeout=150)
hive.tools.links:NamedLinkStore(path)
hive.tools.links:NamedLinkStore.save(name, url)
hive.tools.links:NamedLinkStore.get(name)
hive.tools.links:NamedLinkStore.list()
hive.tools.links:NamedLinkStore.remove(name)
hive.tools.alarms:AlarmChecker.check_once()
hive.tools.alarms:AlarmChecker.run_forever()
hive.tools.notepad:Preset.default()
hive.tools.notepad:Preset.journal()
hive.tools.notepad:Preset.evolution()
hive.tools.notepad:Preset.tool_requests()
hive.tools.notepad:Preset.custom(instructions)
"""

TOOLS = {
    "A2AToolkit": """
        send_request(to_agent, subject, body, priority=4)
        send_query(to_agent, question)
        send_review_request(to_agent, subject, body)
        check_inbox(unread_only=true)
        read_message(message_id)
        reply(message_id, body)
        accept_request(message_id, body="")
        reject_request(message_id, reason="")
        list_agents()
        find_agent(capability)
    """,
    "AlarmToolkit": """
        set_alarm(description, hours="0", minutes="0", seconds="0")
        set_alarm_at(description, time)
        list_alarms()
        cancel_alarm(alarm_id)
    """,
    "ClipboardToolkit": """
        copy_to_clipboard(text)
        read_clipboard()
        copy_note(note_id)
        copy_task(task_id)
        copy_link(query)
    """,
    "CommsToolkit": """
        send_message(target_agent, message)
        read_inbox()
    """,
    "DaemonDelegationToolkit": """
        delegate_task(agent_name, objective)
        check_delegation(delegation_id)
        list_peers()
    """,
    "DelegationToolkit": """
        delegate_task(agent_name, task)
        list_agents()
    """,
    "FileToolkit": """
        file_read(path, offset=0, limit=500)
        file_write(path, content)
        file_edit(path, old_text, new_text)
        list_dir(path=".", max_depth=2)
    """,
    "GitToolkit": """
        git_status()
        git_diff(staged=false)
        git_log(count=10)
        git_add(path=".")
        git_commit(message)
        git_init()
    """,
    "KnowledgeToolkit": """
        save_note(content, tags="")
        search_notes(query, limit="5")
        list_recent_notes(limit="10")
        delete_note(note_id)
        update_note(note_id, content="", tags="")
    """,
    "LinkToolkit": """
        save_link(url, tags="", notes="")
        search_links(query, limit=5)
        list_links(limit=10)
        scrape_link(url)
        save_named_link(name, url)
        get_named_link(name)
        list_named_links()
        remove_named_link(name)
    """,
    "MemoryToolkit": """
        memory_set(key, value)
        memory_get(key)
    """,
    "NotepadToolkit": """
        write_notepad(content)
        read_notepad()
        clear_notepad()
        read_agent_notepad(agent_id)
    """,
    "ScheduleToolkit": """
        schedule_goal(objective, every_n_cycles)
        list_schedules()
        cancel_schedule(schedule_id)
    """,
    "ShellToolkit": """
        shell_exec(command)
    """,
    "SubAgentToolkit": """
        spawn_sub_agent(name, role, task, max_cycles=10)
        list_sub_agents()
        get_sub_agent_status(sub_agent_id)
        read_sub_agent_journal(sub_agent_id)
        send_instruction(sub_agent_id, instruction)
        get_sub_agent_result(sub_agent_id)
        terminate_sub_agent(sub_agent_id)
    """,
    "TaskToolkit": """
        create_task(description, priority="medium", due="")
        list_tasks(status="pending", priority="")
        complete_task(task_id)
        uncomplete_task(task_id)
        update_task(task_id, description="", priority="", due="")
        delete_task(task_id)
    """,
    "WebToolkit": """
        web_fetch(url)
        web_search(query)
    """,
    "WorldToolkit": """
        work()
        apply_job(job_id)
        quit_job()
        learn(skill_name)
        gamble(game="blackjack", wager=10.0)
        query_world(query_type="status")
    """,
}


@pytest.mark.parametrize("package", EXPORTS)
def test_exports(package):
    module = importlib.import_module(package)
    assert sorted(module.__all__) == sorted(EXPORTS[package].split())
    assert all(getattr(module, name) for name in module.__all__)
    assert not hasattr(module, "Nothing")


def test_each_toolkit_has_its_name_and_three_import_paths():
    assert " ".join(TOOLKITS) == (
        "file shell git web notepad memory comms a2a delegation sub_agents schedule world mcp links tasks "
        "knowledge alarms clipboard"
    )
    for name, kind in TOOLKITS.items():
        for module in (f"hive.tools.{name}", f"hive.tools.{name}.toolkit"):
            assert pkgutil.resolve_name(f"{module}:{kind}") is getattr(hive, kind)


def test_signatures():
    pinned = [" ".join(entry.split()) for entry in re.split(r"\n(?! )", SIGNATURES.strip())]
    names = [entry.partition("(")[0] for entry in pinned]
    assert [name + signature(pkgutil.resolve_name(name)) for name in names] == pinned


def test_results():
    assert " ".join(field.name for field in dataclasses.fields(hive.TaskResult)) == (
        "status output value error agent steps_taken tool_calls_made messages usage stop"
    )
    assert list(hive.TaskStatus) == ["completed", "max_steps", "blocked", "failed"]


API_FIELDS = {
    api.Flags: """
        yes model base_url engine budget_tokens budget_usd thorough no_sandbox allow_broken_tests quick env
        detach on_event on_question stop
    """,
    api.Outcome: """
        build state project workspace branch version running stopped questions brief failure best_work tasks
        requirements checks tests_passed flaky project_checks unguarded strength protected survivors doubts
        second_look judged verdict failing_tests report markdown install run test usage tokens seconds error
    """,
    Answer: "answer citations unfound project usage",
    Citation: "file line last_line text",
}


@pytest.mark.parametrize("kind", API_FIELDS)
def test_the_api_keeps_its_flags_and_fields(kind):
    assert set(API_FIELDS[kind].split()) <= kind.__annotations__.keys()


@pytest.mark.parametrize("toolkit", TOOLS)
def test_tools(toolkit):
    found = [f"{each['name']}({', '.join(each['parameters'])})" for each in describe(getattr(hive, toolkit))]
    assert found == [line.strip() for line in TOOLS[toolkit].strip().splitlines()]
