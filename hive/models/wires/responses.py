"""OpenAI's Responses format, which its reasoning models need for tools."""

from hive.models import schemas
from hive.models.backend import Answer, Piece, Try
from hive.models.dialects import Dialect
from hive.models.faults import read_fault
from hive.models.types import Message, Request, Stop, ToolCall
from hive.models.usage import member, read_counts
from hive.models.wires import Json, caching
from hive.models.wires.chat import named_schema

PATH = "/responses"

_LEAST_OUTPUT_TOKENS = 16
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def encode(attempt: Try, model: str, dialect: Dialect) -> Json:
    request, with_reasoning = attempt.request, "reasoning" not in attempt.refused
    body: Json = {
        "model": model,
        "input": [item for message in request.messages for item in _items(message, with_reasoning)],
        "max_output_tokens": max(request.max_tokens, _LEAST_OUTPUT_TOKENS),
        "store": False,
    }
    if with_reasoning:
        body["include"] = ["reasoning.encrypted_content"]
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,
            }
            for tool in request.tools
        ]
    if request.schema:
        body["text"] = {
            "format": {"type": "json_schema", "strict": False} | named_schema(request.schema, dialect)
        }
    if attempt.effort:
        body |= effort_fields(attempt.effort, dialect)
    if "cache" not in attempt.refused:
        caching.mark_responses(body, request, dialect)
    return body


def effort_fields(effort: str, dialect: Dialect) -> Json:
    return {"reasoning": {"effort": effort}}


def _items(message: Message, with_reasoning: bool) -> list[Json]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}]
    if with_reasoning and "responses" in message.native:
        return list(message.native["responses"])
    if message.images:
        pictures = [
            {"type": "input_image", "image_url": each.url, "detail": "auto"} for each in message.images
        ]
        return [{"role": "user", "content": [*pictures, {"type": "input_text", "text": message.content}]}]
    items: list[Json] = [{"role": message.role, "content": message.content}] if message.content else []
    return items + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]


def decode(body: Json, request: Request, dialect: Dialect) -> Answer:
    output = body["output"]
    parts = [part for item in output if item["type"] == "message" for part in item["content"]]
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    if request.schema and dialect.schema == "strict":
        text = schemas.without_added_nulls(text, request.schema)
    calls = tuple(
        ToolCall(str(item["call_id"]), str(item["name"]), str(item["arguments"]))
        for item in output
        if item["type"] == "function_call"
    )
    reasoned = any(item["type"] == "reasoning" for item in output)
    return Answer(
        # Reasoning is accepted back only beside the items that followed it.
        Message("assistant", text, calls, native={"responses": output} if reasoned else {}),
        _stop(body, parts, bool(calls)),
        read_counts(body.get("usage")),
        reasoned,
        str(body.get("model") or ""),
    )


def _stop(body: Json, parts: list[Json], called: bool) -> Stop | None:
    reason = (body.get("incomplete_details") or {}).get("reason")
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        return "refusal"
    if body.get("status") == "incomplete":
        return "length"
    if body.get("status") in ("failed", "cancelled"):
        return None
    return "tool_calls" if called else "end"


def piece_in(event: Json) -> Piece | None:
    kind, opened = str(event.get("type")), member(event, "item").get("type")
    if kind == "response.output_text.delta":
        return Piece("text", str(event["delta"]))
    if opened == "reasoning" or kind.startswith("response.reasoning"):
        return Piece("thought", str(event.get("delta", "")))
    if opened == "function_call" or kind == "response.function_call_arguments.delta":
        return Piece("call", str(event.get("delta", "")))
    return None


def assemble(events: list[Json]) -> Json | None:
    for event in events:
        if event.get("type") == "error":
            raise read_fault(200, event)
    return next((event["response"] for event in events if event.get("type") in _ENDINGS), None)
