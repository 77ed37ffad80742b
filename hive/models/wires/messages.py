"""Anthropic's Messages format."""

import json

from hive.models import schemas
from hive.models.backend import Answer, Counts
from hive.models.dialects import Dialect
from hive.models.types import Message, Request, Stop, ToolCall
from hive.models.wires import Json
from hive.models.wires.chat import arguments_of

PATH = "/v1/messages"

_CACHED = {"cache_control": {"type": "ephemeral"}}
_STOPS: dict[str, Stop | None] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "schema_enforcement_failed": None,
}


def encode(request: Request, dialect: Dialect, refused: frozenset[str], stream: bool) -> Json:
    """The temperature is left out, because the API version that the SDK speaks has none."""
    system: list[Json] = []
    turns: list[Json] = []
    for message in request.messages:
        blocks = _blocks(message, "reasoning" not in refused)
        role = "assistant" if message.role == "assistant" else "user"
        if message.role == "system" and not turns:
            system += blocks
        elif turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    body: Json = {"messages": turns, "max_tokens": request.max_tokens}
    if system:
        body["system"] = [*system[:-1], system[-1] | _CACHED]
    # Writing to the cache costs extra, so the turns are cached only where a further one is likely.
    if turns and turns[-1]["role"] == "user" and (request.tools or len(turns) > 1):
        turns[-1]["content"][-1] |= _CACHED
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    if request.schema and schemas.is_closed(request.schema):
        from anthropic import transform_schema

        body["output_config"] = {
            "format": {"type": "json_schema", "schema": transform_schema(request.schema)}
        }
    return body


def _blocks(message: Message, with_reasoning: bool) -> list[Json]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}
        return [result | {"is_error": True} if message.is_error else result]
    if with_reasoning and "messages" in message.native:
        return list(message.native["messages"])
    blocks: list[Json] = [{"type": "text", "text": message.content}] if message.content.strip() else []
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call.arguments)}
        for call in message.tool_calls
    ]


def decode(body: Json, request: Request, dialect: Dialect) -> Answer:
    blocks = body["content"]
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    calls = tuple(
        ToolCall(str(block["id"]), str(block["name"]), json.dumps(block["input"], ensure_ascii=False))
        for block in blocks
        if block["type"] == "tool_use"
    )
    reasoned = any(block["type"] in ("thinking", "redacted_thinking") for block in blocks)
    usage = body.get("usage") or {}
    fresh, written, cache_read, cache_write = (
        int(usage.get(f"{name}_tokens") or 0)
        for name in ("input", "output", "cache_read_input", "cache_creation_input")
    )
    return Answer(
        # Thinking must come back unchanged and in its place among the other blocks.
        Message("assistant", text, calls, native={"messages": blocks} if reasoned else {}),
        _STOPS.get(str(body.get("stop_reason")), "tool_calls" if calls else "end"),
        Counts(fresh + cache_read + cache_write, written, cache_read, cache_write),
        reasoned,
        str(body.get("model") or ""),
    )


def text_in(event: Json) -> str:
    return str(event["delta"].get("text", "")) if event["type"] == "content_block_delta" else ""


def assemble(events: list[Json]) -> Json | None:
    body: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event["type"]:
            case "message_start":
                body = dict(event["message"])
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                block = blocks[event["index"]]
                for key in event["delta"].keys() & {"text", "thinking", "signature", "partial_json"}:
                    block[key] = block.get(key, "") + event["delta"][key]
            case "message_delta":
                counted = {name: count for name, count in (event.get("usage") or {}).items() if count}
                body |= event["delta"] | {"usage": (body.get("usage") or {}) | counted}
    for block in blocks.values():
        if "partial_json" in block:
            block["input"] = arguments_of(block.pop("partial_json"))
    return body | {"content": list(blocks.values())} if body.get("stop_reason") else None
