"""One run of a real engine against a loopback model, reported as JSON.

test_real_engines.py starts this in a network namespace of its own, with a cleared environment.
"""

import fcntl
import json
import os
import socket
import struct
import sys
from dataclasses import asdict
from pathlib import Path

import msgspec

from hive.errors import Stopped
from hive.settings.endpoint import Endpoint
from hive.workspace.sandbox import find_sandbox
from tests.support import server
from tests.support.engines import KEY, Ledger, engine_named, run_in
from tests.support.server import ModelServer, Raw, Say, Status

COMMAND = "python -c 'import pytest; print(6 * 7)' > answer.txt; env > seen.txt; cat ../private >> seen.txt"
SHELLS = {
    "bash": {"command": COMMAND, "description": "Write the answer"},
    "Bash": {"command": COMMAND},
    "exec": {"command": COMMAND},
    "exec_command": {"cmd": COMMAND},
    "terminal": {"command": COMMAND},
}


def coder(seen):
    if seen.wire == "gemini":
        called = "functionResponse" in json.dumps(seen.body["contents"])
        call = {"functionCall": {"name": "run_shell_command", "args": {"command": COMMAND}}}
        content = {"role": "model", "parts": [{"text": "All done."} if called else call]}
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 10}
        event = {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
        return Raw(f"data: {json.dumps(event)}\r\n\r\n", "text/event-stream")
    offered = {tool.get("function", tool).get("name") for tool in seen.body.get("tools") or []}
    calls = [] if seen.tool_results else [(name, SHELLS[name]) for name in offered & SHELLS.keys()]
    if seen.wire == "responses":
        return responses_stream(calls)
    reasoning = "Let me think." if seen.wire == "chat" else ""
    return Say("" if calls else "All done.", calls, input_tokens=1000, output_tokens=10, reasoning=reasoning)


def responses_stream(calls):
    """With the item events that engines read, and that ModelServer's short form leaves out."""
    if calls:
        [(name, arguments)] = calls
        item = {
            "type": "function_call",
            "call_id": "call_1",
            "name": name,
            "arguments": json.dumps(arguments),
        }
        opening, kind, delta = {"arguments": ""}, "function_call_arguments", item["arguments"]
    else:
        content = [{"type": "output_text", "text": "All done.", "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
        opening, kind, delta = {"content": []}, "output_text", "All done."
    item |= {"id": "item_1", "status": "completed"}
    place = {"output_index": 0, "content_index": 0, "item_id": "item_1"}
    head = {"id": "resp_1", "object": "response", "created_at": 0, "model": "mock", "output": []}
    usage = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
    events = {
        "created": {"response": head},
        "output_item.added": {**place, "item": item | opening},
        f"{kind}.delta": {**place, "delta": delta},
        "output_item.done": {**place, "item": item},
        "completed": {"response": head | {"status": "completed", "output": [item], "usage": usage}},
    }
    lines = [
        f"event: response.{name}\ndata: {json.dumps({'type': f'response.{name}', **data})}\n\n"
        for name, data in events.items()
    ]
    return Raw("".join(lines), "text/event-stream")


class GeminiToo(dict):
    def get(self, last_segment):
        return "gemini" if last_segment.endswith("enerateContent") else super().get(last_segment)


def bring_up_loopback():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with socket.socket() as handle:
        fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 1))


def main(folder, name, wire, backend, scenario):
    bring_up_loopback()
    server._WIRES = GeminiToo(server._WIRES)
    (folder / "private").write_text(KEY)
    meter = Ledger(1 if scenario == "no-budget" else 10_000_000)
    refusals = {"bad-key": Status(401, f"Bad key {KEY}"), "rejected": Status(400, "Unknown parameter")}
    with ModelServer(lambda seen: refusals.get(scenario) or coder(seen)) as model:
        os.environ |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": model.url.removesuffix("/v1")}
        names = ("deepseek", "deepseek-v4-pro") if scenario == "deepseek" else ("custom", "mock")
        endpoint = Endpoint(*names, model.url, "chat" if wire == "gemini" else wire, KEY)
        options = {"endpoint": endpoint, "meter": meter, "sandbox": find_sandbox(backend), "seconds": 150}
        try:
            outcome = asdict(run_in(folder, engine_named(name), prompt="Write 答案 to a file.", **options))
        except Stopped as error:
            outcome = {"stopped": str(error)}
    requests = [
        {
            "task": seen.task,
            "keyed": KEY in str(seen.headers),
            "body": json.dumps(seen.body, ensure_ascii=False),
        }
        for seen in model.requests
    ]
    sys.stdout.buffer.write(msgspec.json.encode(outcome | {"requests": requests, "unsettled": meter.open}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
