"""Chat Completions: DeepSeek, Gemini, OpenRouter and compatible servers."""

import json
import re
from uuid import uuid4

from hive.models import schemas
from hive.models.backend import Answer, Piece, Try
from hive.models.dialects import Dialect
from hive.models.faults import read_fault
from hive.models.types import Message, Request, Stop, ToolCall
from hive.models.usage import member, read_counts
from hive.models.wires import Json, caching

PATH = "/chat/completions"

_STOPS: dict[str, Stop | None] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
    "error": None,
    "aborted": None,
    "insufficient_system_resource": None,
}
_INLINE_REASONING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.S)
_REASONING_TEXTS = ("reasoning_content", "reasoning")
# What Gemini takes for a call that it did not sign itself.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def encode(attempt: Try, model: str, dialect: Dialect) -> Json:
    request, refused = attempt.request, attempt.refused
    messages: list[Json] = []
    for message in request.messages:
        # Mistral's models refuse a user's turn straight after a tool's, wherever they are served.
        if (
            message.role == "user"
            and messages
            and messages[-1]["role"] == "tool"
            and "stral" in model.lower()
        ):
            messages.append({"role": "assistant", "content": "I have the result."})
        messages.append(_turn(message, "reasoning" not in refused))
    if "reasoning" not in refused:
        complete_history(messages, dialect)
    limit = "max_completion_tokens" if "max_tokens" in refused else dialect.max_tokens_field
    body: Json = {"model": model, "messages": messages, limit: request.max_tokens}
    if attempt.effort:
        body |= effort_fields(attempt.effort, dialect)
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                },
            }
            for tool in request.tools
        ]
    if request.schema and dialect.schema == "json_object":
        body["response_format"] = {"type": "json_object"}
        _instruct(messages, f"Reply with one json object that fits this schema: {json.dumps(request.schema)}")
    # A local server turns the schema into a grammar, and that would rule out every tool call.
    elif request.schema and (dialect.hosted or not request.tools):
        body["response_format"] = {
            "type": "json_schema",
            "json_schema": named_schema(request.schema, dialect),
        }
    if not (refused & {"stream", "stream_options"} or dialect.counts_unasked):
        body["stream_options"] = {"include_usage": True}
    if "cache" not in refused:
        caching.mark_chat(body, request, dialect)
    return body


def effort_fields(effort: str, dialect: Dialect) -> Json:
    if dialect.effort == "nested":
        return {"reasoning": {"effort": effort}}
    if dialect.effort == "switched" and effort == "none":
        return {"thinking": {"type": "disabled"}}
    return {"reasoning_effort": effort}


def complete_history(messages: list[Json], dialect: Dialect) -> None:
    """Add what the provider demands of every earlier reply, also of one that it did not write."""
    for turn in (each for each in messages if each.get("role") == "assistant"):
        if dialect.reasoning_on_every_turn:
            turn.setdefault("reasoning_content", "")
        if dialect.signed_calls and turn.get("tool_calls"):
            turn["tool_calls"][0].setdefault("extra_content", _UNSIGNED)


def named_schema(schema: Json, dialect: Dialect) -> Json:
    if dialect.schema == "strict" and schemas.is_closed(schema):
        return {"name": "reply", "schema": schemas.strict(schema), "strict": True}
    return {"name": "reply", "schema": schema}


def _instruct(messages: list[Json], instruction: str) -> None:
    if messages and messages[0]["role"] == "system":
        messages[0]["content"] += f"\n\n{instruction}"
    else:
        messages.insert(0, {"role": "system", "content": instruction})


def _turn(message: Message, with_reasoning: bool) -> Json:
    turn: Json = {"role": message.role, "content": message.content}
    if message.images:
        pictures = [{"type": "image_url", "image_url": {"url": image.url}} for image in message.images]
        turn["content"] = [*pictures, {"type": "text", "text": message.content}]
    if message.role == "tool":
        turn["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        turn["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": _valid(call.arguments)},
            }
            for call in message.tool_calls
        ]
    if message.role == "assistant" and with_reasoning:
        turn |= message.native.get("chat", {})
        for call, extra in zip(
            turn.get("tool_calls", ()), message.native.get("chat_calls", ()), strict=False
        ):
            call |= {"extra_content": extra} if extra else {}
    return turn


def arguments_of(text: str) -> Json:
    """A call's arguments as history: servers refuse a conversation that holds malformed ones."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _valid(arguments: str) -> str:
    return arguments if arguments_of(arguments) else "{}"


def decode(body: Json, request: Request, dialect: Dialect) -> Answer:
    choice = body["choices"][0]
    if choice.get("error"):
        raise read_fault(200, choice)
    said = choice["message"]
    text, inline_reasoning = _INLINE_REASONING.subn("", _text(said.get("content")))
    if request.schema and dialect.schema == "strict":
        text = schemas.without_added_nulls(text, request.schema)
    calls = tuple(map(_call, said.get("tool_calls") or ()))
    finish = str(choice.get("finish_reason")).partition(":")[0]  # Gemini adds the filter's name
    stop = _STOPS.get(finish, "tool_calls" if calls else "end")
    if said.get("refusal"):
        text, stop = str(said["refusal"]), "refusal"
    reasoning = {key: said[key] for key in (*_REASONING_TEXTS, "reasoning_details") if said.get(key)}
    if len(reasoning) > 1:
        reasoning.pop("reasoning", None)  # a copy of the other
    native: Json = {"chat": reasoning} if reasoning else {}
    if any(signatures := [call.get("extra_content") for call in said.get("tool_calls") or ()]):
        native["chat_calls"] = signatures
    hidden = member(body.get("usage"), "completion_tokens_details").get("reasoning_tokens")
    return Answer(
        Message("assistant", text, calls, native=native),
        stop,
        read_counts(body.get("usage")),
        reasoned=bool(native or inline_reasoning or hidden),
        model=str(body.get("model") or ""),
    )


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content or ())


def _call(call: Json) -> ToolCall:
    arguments = call["function"].get("arguments") or "{}"
    return ToolCall(
        str(call.get("id") or f"call_{uuid4().hex[:12]}"),
        str(call["function"].get("name") or ""),
        arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


def piece_in(event: Json) -> Piece | None:
    for choice in event.get("choices") or ():
        delta = choice.get("delta") or {}
        if text := _text(delta.get("content")):
            return Piece("text", text)
        if calls := delta.get("tool_calls"):
            return Piece(
                "call", "".join(str(member(call, "function").get("arguments") or "") for call in calls)
            )
        # Mistral's thinking is content that has no text.
        if any(delta.get(key) for key in (*_REASONING_TEXTS, "reasoning_details", "content")):
            return Piece("thought", _text(delta.get("reasoning_content") or delta.get("reasoning")))
    return None


def assemble(events: list[Json]) -> Json | None:
    choices = [choice for event in events for choice in event.get("choices") or ()]
    if failed := next((choice for choice in choices if choice.get("error")), None):
        raise read_fault(200, failed)
    finish = next((choice["finish_reason"] for choice in choices if choice.get("finish_reason")), None)
    # Without a reason, only a closing event with the usage shows that the reply is whole.
    if finish is None and not (choices and events[-1].get("usage") and not events[-1].get("choices")):
        return None
    deltas = [choice.get("delta") or {} for choice in choices]
    message: Json = {
        key: "".join(_text(delta.get(key)) for delta in deltas)
        for key in ("content", "refusal", *_REASONING_TEXTS)
    }
    message["reasoning_details"] = _joined_details(
        [part for delta in deltas for part in delta.get("reasoning_details") or ()]
    )
    message["tool_calls"] = _joined_calls(
        [part for delta in deltas for part in delta.get("tool_calls") or ()]
    )
    usages = (event.get("usage") or member(event, "x_groq").get("usage") for event in reversed(events))
    return {
        "model": events[-1].get("model"),
        "choices": [{"message": message, "finish_reason": finish}],
        "usage": next(filter(None, usages), None),
    }


def _joined_details(parts: list[Json]) -> list[Json]:
    """A signature covers a whole thought, so its fragments must go back as one."""
    details: list[Json] = []
    for part in parts:
        last = details[-1] if details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(part.get("type", ""))
        if key and not last.get("signature") and all(last.get(n) == part.get(n) for n in ("type", "index")):
            joined = (last.get(key) or "") + (part.get(key) or "")
            last |= {name: value for name, value in part.items() if value} | {key: joined}
        else:
            details.append(dict(part))
    return details


def _joined_calls(parts: list[Json]) -> list[Json]:
    calls: list[Json] = []
    open_calls: dict[int | None, Json] = {}
    for part in parts:
        call, function = open_calls.get(part.get("index")), part.get("function") or {}
        if call is None or _starts_another(call, part):
            call = open_calls[part.get("index")] = {
                "id": part.get("id"),
                "function": {"name": "", "arguments": ""},
            }
            calls.append(call)
        arguments = function.get("arguments") or ""
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
        call["extra_content"] = part.get("extra_content") or call.get("extra_content")
    return calls


def _starts_another(call: Json, part: Json) -> bool:
    """Some servers give every call the same index, or none, and some give no id either."""
    if part.get("id"):
        return bool(part["id"] != call["id"])
    function = part.get("function") or {}
    return bool(
        function.get("name") and function.get("arguments") and arguments_of(call["function"]["arguments"])
    )
