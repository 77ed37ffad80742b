import asyncio
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive import Agent, RunContext, ScriptedModel, SemanticMemory, Task, ToolError, Toolkit, tool
from hive.errors import Stopped
from hive.models.scripted import call, calls
from hive.models.tokens import estimate_request
from hive.models.types import Capabilities, Message, Reply, ToolCall, Usage
from hive.runtime import RunFailed, events


class Ledger(Toolkit):
    def __init__(self, failure=None):
        self.lines = []
        self.failure = failure

    @tool()
    async def note(self, text: str):
        if self.failure:
            raise self.failure
        await asyncio.sleep(0.01 if text == "slow" else 0)
        self.lines.append(text)
        return text


def agent_for(steps, ledger=None, **options):
    return Agent("clerk", ScriptedModel(steps), toolkits=[ledger or Ledger()], **options)


def results(outcome):
    return [message for message in outcome.messages if message.role == "tool"]


def raw(arguments, name="note"):
    return Message("assistant", tool_calls=(ToolCall("", name, arguments),))


def test_prompts_are_verbatim_and_calls_run_in_order():
    ledger = Ledger()
    steps = [calls(call("note", text="slow"), call("note", text="quick")), "done"]
    agent = agent_for(steps, ledger, system_prompt=" Be exact.\n", temperature=0.0, max_tokens=99)
    outcome = agent.run_sync(Task(instruction=" go\n"))
    first = agent.model.requests[0]
    assert first.messages == (Message("system", " Be exact.\n"), Message("user", " go\n"))
    assert (first.temperature, first.max_tokens) == (0.0, 99)
    assert ledger.lines == ["slow", "quick"]
    assert (outcome.status, outcome.output, outcome.stop) == ("completed", "done", "end")
    assert (outcome.steps_taken, outcome.tool_calls_made, len(outcome.messages)) == (2, 2, 6)


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (call("nope"), "Tools: note"),
        (call("note"), "text: Field required"),
        (raw('{"text": "cut'), "not valid JSON"),
        (raw("[1]"), "one JSON object"),
        (raw("[" * 100_000), "not valid JSON"),
    ],
)
def test_a_mistake_goes_back_to_the_model(step, told):
    outcome = agent_for([step, "sorry"]).run_sync("go")
    (result,) = results(outcome)
    assert result.is_error and told in result.content
    assert outcome.status == "completed"


@given(st.text() | st.text(st.characters()).map(lambda text: f'{{"text": "{text}"}}'))
def test_any_arguments_get_one_answer_that_can_be_sent(arguments):
    outcome = agent_for([raw(arguments), "ok"]).run_sync("go")
    (result,) = results(outcome)
    assert result.tool_call_id == "call_1" and result.content.encode()


def test_only_malformed_replies_in_a_row_end_the_run():
    bad, good = call("nope"), call("note", text="x")
    assert agent_for([bad, bad, good, bad, bad, "ok"]).run_sync("go").status == "completed"
    outcome = agent_for([bad] * 3).run_sync("go")
    assert outcome.status == "failed" and "3 malformed" in outcome.error


@pytest.mark.parametrize("failure", [ToolError("no room"), KeyError("no room")])
def test_a_failing_tool_is_flagged_but_not_malformed(failure):
    outcome = agent_for([call("note", text="x")] * 4 + ["ok"], Ledger(failure)).run_sync("go")
    assert outcome.status == "completed"
    assert [result.is_error and "no room" in result.content for result in results(outcome)] == [True] * 4


def test_the_calls_of_a_cut_off_reply_are_not_run():
    ledger = Ledger()
    outcome = agent_for([Reply(call("note", text="half"), stop="length"), "ok"], ledger).run_sync("go")
    assert not ledger.lines and "cut off" in results(outcome)[0].content


@pytest.mark.parametrize("stop", ["length", "refusal"])
def test_an_unfinished_answer_is_not_completed(stop):
    outcome = agent_for([Reply(Message("assistant", "I"), stop=stop)]).run_sync("go")
    assert (outcome.status, outcome.stop, outcome.output) == ("failed", stop, "I")


def test_running_out_of_steps_is_a_status():
    step = call("note", text="x")
    assert agent_for([step] * 2, max_steps=2).run_sync("go").status == "max_steps"
    ledger = Ledger()
    with pytest.raises(RunFailed, match="2 steps"):
        agent_for([step] * 2, ledger).run_once_sync("go", max_tool_rounds=1)
    assert ledger.lines == ["x"]


def test_a_completed_task_is_recalled_for_a_similar_one(tmp_path):
    agent = agent_for(["In the shed.", "Still there."], memory=SemanticMemory(tmp_path, "clerk"))
    agent.run_sync("Where is the beeswax?")
    agent.run_sync("Find the beeswax.")
    assert ["In the shed." in each.messages[0].content for each in agent.model.requests] == [False, True]


def test_stopped_passes_through_untouched():
    stop = Stopped("The budget is spent.")
    for agent in (agent_for([stop]), agent_for([call("note", text="x")], Ledger(stop))):
        with pytest.raises(Stopped) as raised:
            agent.run_sync("go")
        assert raised.value is stop


def test_a_runner_that_answers_from_a_record_repeats_the_path_but_not_the_effect():
    record, ledger = {}, Ledger()

    async def runner(tool_call, run):
        if tool_call.id not in record:
            record[tool_call.id] = await run()
        return record[tool_call.id]

    def attempt():
        second = Agent("second", ScriptedModel([Reply(raw('{"text": "b"}')), "ok"]), toolkits=[ledger])
        steps = [call("note", text="a"), call("nope"), call("transfer_to_second")]
        return agent_for(steps, ledger, tool_runner=runner, handoffs=[second]).run_sync("go")

    assert attempt() == attempt()
    assert ledger.lines == ["a", "b"] and len(record) == 4


def test_stop_when_is_asked_after_each_round():
    steps = [call("note", text="a"), call("note", text="b")]
    outcome = agent_for(steps, stop_when=lambda messages: messages[-1].content == "b").run_sync("go")
    assert (outcome.status, outcome.steps_taken, outcome.stop) == ("completed", 2, "tool_calls")


def test_usage_and_data_reach_through_an_agent_that_a_tool_runs():
    paid = Reply(Message("assistant", "ok"), Usage(10, 1))
    seen = []
    inner = Agent("inner", ScriptedModel([paid]), hooks=[lambda _, context: seen.append(context.data)])

    async def ask(context: RunContext):
        return context.data + await inner.run_once("hi")

    outer = Agent("outer", ScriptedModel([Reply(call("ask"), Usage(5, 1)), paid, paid]), tools=[ask])
    outcome = outer.run_sync("go", data="mine ")
    assert outcome.usage == Usage(25, 3) and results(outcome)[0].content == "mine ok"
    assert set(seen) == {"mine "}
    outer.run_sync(Task("again", history=outcome.messages))
    assert outer.usage == Usage(35, 4)
    assert outer.model.requests[-1].messages == (*outcome.messages, Message("user", "again"))


def test_a_handoff_changes_prompt_and_tools_and_keeps_the_conversation():
    ledger = Ledger()
    expert = Agent("专家", ScriptedModel(["42"]), "You know.")
    steps = [calls(call("transfer_to_u4e13u5bb6"), call("note", text="late"))]
    outcome = agent_for(steps, ledger, handoffs=[expert]).run_sync("why?")
    (request,) = expert.model.requests
    assert [message.content for message in request.messages[:2]] == ["You know.", "why?"]
    assert not request.tools and not ledger.lines
    assert (outcome.agent, outcome.output) == ("专家", "42")


def test_agents_that_hand_back_and_forth_run_out_of_steps():
    ping = Agent("ping", ScriptedModel([call("transfer_to_pong")] * 2), max_steps=4)
    ping.handoffs.append(Agent("pong", ScriptedModel([call("transfer_to_ping")] * 2), handoffs=[ping]))
    assert ping.run_sync("go").status == "max_steps"


def test_guardrails_block_before_the_model_and_after_it():
    async def no_secrets(text, context):
        return "A secret." if "secret" in text else None

    assert agent_for([], input_guardrails=[no_secrets]).run_sync("secret").error == "A secret."
    for answer in ("secret", Reply(Message("assistant", "secret"), stop="length")):
        leaky = Agent("leaky", ScriptedModel([answer]))
        agent = agent_for([call("transfer_to_leaky")], handoffs=[leaky], output_guardrails=[no_secrets])
        outcome = agent.run_sync("go")
        assert (outcome.status, outcome.output) == ("blocked", "")


def test_typed_output_is_asked_for_again_until_it_fits():
    @dataclass
    class Size:
        bytes: int

    model = ScriptedModel(['{"bytes": "big"}', 'Here:\n```json\n{"bytes": 3}\n```'])
    assert Agent("a", model, output_type=Size).run_sync("go").value == Size(3)
    assert model.requests[0].schema["required"] == ["bytes"]
    assert "bytes: Input should be" in model.requests[1].messages[-1].content
    assert agent_for(["no"] * 3, output_type=Size).run_sync("go").status == "failed"


def test_a_stream_is_what_hooks_see_plus_the_text():
    hooked = []
    agent = agent_for([call("note", text="x"), "all done"], hooks=[lambda event, _: hooked.append(event)])

    async def watch():
        return [event async for event in agent.stream("go")]

    seen = asyncio.run(watch())
    assert " ".join(type(event).__name__ for event in seen) == (
        "RunStarted ModelAsked ModelReplied ToolStarted ToolFinished "
        "ModelAsked TextDelta TextDelta ModelReplied RunFinished"
    )
    assert hooked == [event for event in seen if not isinstance(event, events.TextDelta)]


def test_a_stream_raises_what_the_run_raises_and_closing_it_ends_the_run():
    async def scenario():
        with pytest.raises(Stopped):
            [event async for event in agent_for([Stopped("no key")]).stream("go")]
        ledger = Ledger()
        stream = agent_for([call("note", text="slow"), "ok"], ledger).stream("go")
        await anext(stream)
        await stream.aclose()
        await asyncio.sleep(0.03)
        assert not ledger.lines

    asyncio.run(scenario())


def test_blocking_calls_work_inside_a_running_loop():
    agent = agent_for(["hello"])

    async def notebook():
        return agent.run_once_sync("hi", context="Background.")

    assert asyncio.run(notebook()) == "hello"
    assert agent.model.requests[0].messages[1].content == "Background.\n\nhi"


def test_results_are_bounded_and_old_ones_give_way_in_a_small_context():
    def dump():
        return "word " * 100_000

    model = ScriptedModel([call("dump")] * 6 + ["ok"], capabilities=Capabilities(context_tokens=4000))
    outcome = Agent("a", model, tools=[dump], max_tokens=500).run_sync("go")
    assert all(4000 <= len(result.content) < 4100 for result in results(outcome))
    assert max(map(estimate_request, model.requests)) <= 3500
    assert model.requests[-1].messages[-1] == results(outcome)[-1]
