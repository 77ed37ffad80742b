"""Chat Completions: DeepSeek, OpenRouter and compatible servers."""

import json
import re
from uuid import uuid4

from hive.models import schemas
from hive.models.backend import Answer, Counts
from hive.models.dialects import Dialect
from hive.models.types import Message, Request, Stop, ToolCall
from hive.models.wires import Json

PATH = "/chat/completions"

_STOPS: dict[str, Stop | None] = {
    "length": "length",
    "content_filter": "refusal",
    "error": None,
    "aborted": None,
    "insufficient_system_resource": None,
}
_INLINE_REASONING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.S)


def encode(request: Request, dialect: Dialect, refused: frozenset[str], stream: bool) -> Json:
    messages = [_turn(message, dialect, "reasoning" not in refused) for message in request.messages]
    limit = "max_completion_tokens" if "max_tokens" in refused else dialect.max_tokens_field
    body: Json = {"messages": messages, limit: request.max_tokens}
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
    if stream and "stream_options" not in refused:
        body["stream_options"] = {"include_usage": True}
    return body


def named_schema(schema: Json, dialect: Dialect) -> Json:
    if dialect.schema == "strict" and schemas.is_closed(schema):
        return {"name": "reply", "schema": schemas.strict(schema), "strict": True}
    return {"name": "reply", "schema": schema}


def _instruct(messages: list[Json], instruction: str) -> None:
    if messages and messages[0]["role"] == "system":
        messages[0]["content"] += f"\n\n{instruction}"
    else:
        messages.insert(0, {"role": "system", "content": instruction})


def _turn(message: Message, dialect: Dialect, with_reasoning: bool) -> Json:
    turn: Json = {"role": message.role, "content": message.content}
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
        if dialect.reasoning_on_every_turn:
            turn["reasoning_content"] = ""
        turn |= message.native.get("chat", {})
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
    said = choice["message"]
    text = _text(said.get("content"))
    text, inline_reasoning = _INLINE_REASONING.subn("", text)
    if request.schema and dialect.schema == "strict":
        text = schemas.without_added_nulls(text, request.schema)
    calls = tuple(map(_call, said.get("tool_calls") or ()))
    stop = _STOPS.get(choice.get("finish_reason"), "tool_calls" if calls else "end")
    if said.get("refusal"):
        text, stop = str(said["refusal"]), "refusal"
    reasoning = {key: said[key] for key in ("reasoning_content", "reasoning_details") if said.get(key)}
    usage = body.get("usage") or {}
    cached = usage.get("prompt_cache_hit_tokens") or (usage.get("prompt_tokens_details") or {}).get(
        "cached_tokens"
    )
    hidden = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    return Answer(
        Message("assistant", text, calls, native={"chat": reasoning} if reasoning else {}),
        stop,
        Counts(
            int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0), int(cached or 0)
        ),
        reasoned=bool(reasoning or inline_reasoning or hidden or said.get("reasoning")),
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


def text_in(event: Json) -> str:
    return "".join(_text((choice.get("delta") or {}).get("content")) for choice in event.get("choices") or ())


def assemble(events: list[Json]) -> Json | None:
    choices = [choice for event in events for choice in event.get("choices") or ()]
    finish = next((choice["finish_reason"] for choice in choices if choice.get("finish_reason")), None)
    if finish is None:
        return None
    deltas = [choice.get("delta") or {} for choice in choices]
    message: Json = {
        key: "".join(_text(delta.get(key)) for delta in deltas)
        for key in ("content", "refusal", "reasoning", "reasoning_content")
    }
    message["reasoning_details"] = [part for delta in deltas for part in delta.get("reasoning_details") or ()]
    message["tool_calls"] = _joined_calls(
        [part for delta in deltas for part in delta.get("tool_calls") or ()]
    )
    return {
        "model": events[-1].get("model"),
        "choices": [{"message": message, "finish_reason": finish}],
        "usage": next((event["usage"] for event in reversed(events) if event.get("usage")), None),
    }


def _joined_calls(parts: list[Json]) -> list[Json]:
    calls: list[Json] = []
    open_calls: dict[int | None, Json] = {}
    for part in parts:
        call = open_calls.get(part.get("index"))
        # Some servers give every call the same index, so a new id also starts a new call.
        if call is None or (part.get("id") and part["id"] != call["id"]):
            call = open_calls[part.get("index")] = {
                "id": part.get("id"),
                "function": {"name": "", "arguments": ""},
            }
            calls.append(call)
        function = part.get("function") or {}
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += function.get("arguments") or ""
    return calls
