"""A reply as each wire format spells it, whole or as server-sent events."""

import json


def render(wire, say, model, streamed):
    """The pieces of a response body: its events, or the two halves of its JSON."""
    if streamed:
        return stream(wire, events(wire, say, model))
    body = json.dumps(_spelled(wire, say, model)[0])
    return [body[: len(body) // 2], body[len(body) // 2 :]]


def events(wire, say, model):
    return _spelled(wire, say, model)[1]


def stream(wire, events):
    return [_event(event) for event in events] + (["data: [DONE]\n\n"] if wire == "chat" else [])


def _spelled(wire, say, model):
    return {"chat": _chat, "responses": _responses, "messages": _messages}[wire](say, model)


def error(wire, message, code, streamed):
    detail = {"type": "api_error", "message": message, "code": code}
    if wire == "responses":
        body = {"id": "resp_0", "object": "response", "status": "failed", "output": [], "error": detail}
        body = {"type": "response.failed", "response": body} if streamed else body
    else:
        body = {"error": detail} if wire == "chat" else {"type": "error", "error": detail}
    return _event(body) if streamed else json.dumps(body)


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _pieces(text):
    size = max(4, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _chat(say, model):
    finish = {"end": "stop", "refusal": "content_filter"}.get(say.stop, say.stop)
    message = {"role": "assistant", "content": say.text or None}
    deltas = [{"role": "assistant"}]
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
        deltas += [{"reasoning_content": piece} for piece in _pieces(say.reasoning)]
    deltas += [{"content": piece} for piece in _pieces(say.text)]
    for index, (call_id, name, arguments) in enumerate(say.calls):
        call = {"id": call_id, "type": "function"}
        message.setdefault("tool_calls", []).append(
            call | {"function": {"name": name, "arguments": arguments}}
        )
        parts = [call | {"function": {"name": name, "arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
        deltas += [{"tool_calls": [part | {"index": index}]} for part in parts]
    counts = {
        "prompt_tokens": say.input_tokens,
        "completion_tokens": say.output_tokens,
        "total_tokens": say.input_tokens + say.output_tokens,
        "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
    }
    usage = {"usage": counts} if say.usage else {}
    head = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": model}
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    events.append(chunk | {"choices": []} | usage)
    return head | {"choices": [{"index": 0, "message": message, "finish_reason": finish}]} | usage, events


def _responses(say, model):
    output = []
    if say.reasoning:
        output.append({"type": "reasoning", "id": "rs_0", "summary": [], "encrypted_content": say.reasoning})
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        output.append({"type": "message", "id": "msg_0", "role": "assistant", "content": content})
    for call_id, name, arguments in say.calls:
        call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id}
        output.append(call | {"name": name, "arguments": arguments})
    head = {"id": "resp_0", "object": "response", "created_at": 0, "model": model}
    whole = head | {"status": "completed", "error": None, "output": output}
    if reason := {"length": "max_output_tokens", "refusal": "content_filter"}.get(say.stop):
        whole |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    if say.usage:
        whole["usage"] = {
            "input_tokens": say.input_tokens,
            "output_tokens": say.output_tokens,
            "input_tokens_details": {"cached_tokens": say.cached_tokens},
        }
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    if say.reasoning:
        events.append({"type": "response.output_item.added", "item": {"type": "reasoning", "id": "rs_0"}})
    events += [{"type": "response.output_text.delta", "delta": piece} for piece in _pieces(say.text)]
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return whole, events


def _messages(say, model):
    blocks = []  # each whole, as it opens, and its deltas
    if say.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(say.reasoning)]
        deltas.append({"type": "signature_delta", "signature": "signed"})
        block = {"type": "thinking", "thinking": say.reasoning, "signature": "signed"}
        blocks.append((block, {"thinking": "", "signature": ""}, deltas))
    if say.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(say.text)]
        blocks.append(({"type": "text", "text": say.text}, {"text": ""}, deltas))
    for call_id, name, arguments in say.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(arguments)]
        block = {"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)}
        blocks.append((block, {"input": {}}, deltas))
    stop = {"end": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"}.get(say.stop, say.stop)
    read = {
        "input_tokens": say.input_tokens - say.cached_tokens,
        "cache_read_input_tokens": say.cached_tokens,
    }
    read, written = (read, {"output_tokens": say.output_tokens}) if say.usage else ({}, {})
    head = {"id": "msg_0", "type": "message", "role": "assistant", "model": model}
    events = [{"type": "message_start", "message": head | {"content": [], "usage": read}}]
    for index, (block, empty, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": written})
    events.append({"type": "message_stop"})
    content = [block for block, _, _ in blocks]
    return head | {"content": content, "stop_reason": stop, "usage": read | written}, events
