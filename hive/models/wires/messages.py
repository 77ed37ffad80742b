"""Anthropic's Messages format."""

import json

from hive.models import schemas
from hive.models.backend import Answer, Piece, Try
from hive.models.dialects import Dialect
from hive.models.types import Message, Request, Stop, ToolCall
from hive.models.usage import member, read_counts
from hive.models.wires import Json, caching
from hive.models.wires.chat import arguments_of

PATH = "/v1/messages"

_STOPS: dict[str, Stop | None] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "schema_enforcement_failed": None,
}


def encode(attempt: Try, model: str, dialect: Dialect) -> Json:
    """The temperature is left out, because the API version that the SDK speaks has none."""
    request, refused = attempt.request, attempt.refused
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
    body: Json = {"model": model, "messages": turns, "max_tokens": request.max_tokens}
    if system:
        body["system"] = system
    if "cache" not in refused:
        caching.mark_messages(body, request)
    if attempt.effort:
        body |= effort_fields(attempt.effort, dialect)
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    if request.schema and schemas.is_closed(request.schema):
        from anthropic import transform_schema

        schema = transform_schema(request.schema)
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
    return body


def effort_fields(effort: str, dialect: Dialect) -> Json:
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    return {
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "low" if effort == "minimal" else effort},
    }


def _blocks(message: Message, with_reasoning: bool) -> list[Json]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}
        return [result | {"is_error": True} if message.is_error else result]
    if with_reasoning and "messages" in message.native:
        return list(message.native["messages"])
    blocks: list[Json] = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}}
        for image in message.images
    ]
    blocks += [{"type": "text", "text": message.content}] if message.content.strip() else []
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
    if body.get("stop_reason") == "refusal":
        text = str(member(body, "stop_details").get("explanation") or text)
    # The API may send a block of empty text, but takes none back.
    blocks = [block for block in blocks if block["type"] != "text" or block["text"]]
    return Answer(
        # Thinking must come back unchanged and in its place among the other blocks.
        Message("assistant", text, calls, native={"messages": blocks} if reasoned else {}),
        _STOPS.get(str(body.get("stop_reason")), "tool_calls" if calls else "end"),
        read_counts(body.get("usage")),
        reasoned,
        str(body.get("model") or ""),
    )


def piece_in(event: Json) -> Piece | None:
    part = (
        member(event, "delta") if event["type"] == "content_block_delta" else member(event, "content_block")
    )
    kind = str(part.get("type"))
    if "thinking" in kind or "signature" in kind:
        return Piece("thought", part.get("thinking", ""))
    if kind in ("tool_use", "input_json_delta"):
        return Piece("call", part.get("partial_json", ""))
    return Piece("text", part["text"]) if part.get("text") else None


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
