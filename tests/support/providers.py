"""Stand-ins that hold a request to a provider's rules, and answer in its own way.

Each rule names its source. "SDK" is the installed package, and `project#n` is a user's report on GitHub.
No stand-in was compared with the provider itself.
"""

import base64
import hashlib
import json
import re
import struct
import zlib
from dataclasses import replace

from tests.support import server_formats as formats
from tests.support.server import ModelServer, Raw, Say

KEY = "sk-stand-in-0123456789"


class Broken(Exception):
    """A rule, with the provider's words for it."""

    def __init__(self, message, code=400):
        self.message, self.code = message, code


def require(condition, message, code=400):
    if not condition:
        raise Broken(message, code)


def digest(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def unmarked(value):
    if isinstance(value, dict):
        return {name: unmarked(each) for name, each in value.items() if name != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


def allowance(seen):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    return next(seen.body[name] for name in names if name in seen.body)


class StandIn(ModelServer):
    """Its model thinks before every reply. `rejections` lists the rules broken, and `billed` the tokens."""

    model = ""  # as a user names it
    served = ""  # as the provider knows it, if that is more than the name without its prefix
    thought_tokens = 40

    def __init__(self, answer, **options):
        super().__init__(lambda seen: self._judged(seen, answer), **options)
        self.rejections, self.billed = [], 0

    @property
    def origin(self):
        return self.url.removesuffix("/v1")

    def environment(self):
        name = self.model.partition("/")[0].upper()
        return {f"{name}_API_KEY": KEY, f"{name}_BASE_URL": self.url}

    def chosen(self, monkeypatch):
        for name, value in self.environment().items():
            monkeypatch.setenv(name, value)
        return self.model

    def check_key(self, seen):
        require(seen.headers["Authorization"] == f"Bearer {KEY}", "Incorrect API key provided.", 401)

    def check(self, seen):
        """Raise Broken."""

    def error(self, message, code):
        return {"error": {"message": message, "type": "invalid_request_error"}}

    def dress(self, seen, say, events):
        """Change the events of a stream in place."""

    def _judged(self, seen, answer):
        try:
            self.check_key(seen)
            require(seen.model == (self.served or self.model.partition("/")[2]), "Unknown model.", 404)
            self.check(seen)
        except Broken as broken:
            self.rejections.append(broken.message)
            return Raw(json.dumps(self.error(broken.message, broken.code)), code=broken.code)
        say = answer(seen)
        say = Say(say) if isinstance(say, str) else say
        if not isinstance(say, Say):
            return say
        # Thinking counts against the cap (SDK: anthropic's message_create_params.py, openai's completion_usage.py).
        if allowance(seen) <= self.thought_tokens:
            return Say(reasoning="Let me see.", stop="length", output_tokens=allowance(seen))
        return replace(say, reasoning="Let me see what is needed.", output_tokens=self.thought_tokens + 10)

    def render(self, seen, say, streamed):
        assert streamed, "Every call is streamed."
        self.billed += say.input_tokens + say.output_tokens
        events = formats.events(seen.wire, say, seen.model)
        self.dress(seen, say, events)
        return self.framed(seen, events)

    def framed(self, seen, events):
        return formats.stream(seen.wire, events)


def deltas(events):
    return [choice["delta"] for event in events for choice in event["choices"]]


def replies(seen):
    return [turn for turn in seen.turns if turn.get("role") == "assistant"]


def rename_thoughts(events, change):
    for delta in deltas(events):
        if "reasoning_content" in delta:
            delta |= change(delta.pop("reasoning_content"))


class Anthropic(StandIn):
    model = "anthropic/claude-sonnet-5-6"

    def check_key(self, seen):
        require(seen.headers["x-api-key"] == KEY, "invalid x-api-key", 401)

    def error(self, message, code):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def check(self, seen):
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params

        # SDK: message_create_params.py, which has no temperature; output_config_param.py.
        for name in seen.body.keys() - {*Params.__annotations__, "anthropic_version"}:
            raise Broken(f"{name}: Extra inputs are not permitted")
        effort = seen.body.get("output_config", {}).get("effort", "low")
        require(effort in ("low", "medium", "high", "xhigh", "max"), "output_config.effort: Invalid value")
        # platform.claude.com/docs, "preserved-thinking/fix-bound-to-a-different-conversation".
        for at, turn in enumerate(seen.turns):
            for block in turn["content"]:
                require(
                    block["type"] != "thinking"
                    or block["signature"] == self._signature(seen, at, block["thinking"]),
                    f"messages.{at}.content.0: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation.",
                )

    def dress(self, seen, say, events):
        for event in events:
            if "signature" in event.get("delta", {}):
                event["delta"]["signature"] = self._signature(seen, len(seen.turns), say.reasoning)
        # SDK: usage.py counts reads and writes beside input_tokens. Only what is marked is cached.
        system, usage = seen.body.get("system", [{}]), events[0]["message"]["usage"]
        if "cache_control" in system[-1]:
            prefix = digest(seen.body.get("tools"), system)
            known = any(
                digest(each.body.get("tools"), each.body.get("system")) == prefix
                for each in self.requests[:-1]
            )
            size = len(system[-1]["text"]) // 4
            usage["input_tokens"] -= size
            usage["cache_read_input_tokens" if known else "cache_creation_input_tokens"] = size

    def _signature(self, seen, at, thought):
        return digest(unmarked([seen.body.get("tools"), seen.body.get("system"), seen.turns[:at]]), thought)


class Bedrock(Anthropic):
    """SDK: anthropic/_cloud_clients/bedrock, for the path, the signature and the framing."""

    model = "bedrock/global.anthropic.claude-sonnet-5-6"
    stream_type = "application/vnd.amazon.eventstream"

    def environment(self):
        credentials = {"AWS_ACCESS_KEY_ID": "AKIASTANDIN", "AWS_SECRET_ACCESS_KEY": KEY}
        return credentials | {"AWS_REGION": "eu-west-1", "ANTHROPIC_BEDROCK_BASE_URL": self.origin}

    def check_key(self, seen):
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        signed = re.search(r"SignedHeaders=(.*), Signature=(\w+)", seen.headers["Authorization"] or "")
        require(signed, "Missing Authentication Token", 403)
        headers = {name: seen.headers[name] for name in signed[1].split(";")}
        request = AWSRequest("POST", self.origin + seen.path, headers, seen.raw)
        request.context["timestamp"] = seen.headers["X-Amz-Date"]
        auth = SigV4Auth(Credentials("AKIASTANDIN", KEY), "bedrock", "eu-west-1")
        expected = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
        require(signed[2] == expected, "The request signature does not match.", 403)

    def check(self, seen):
        require(
            "anthropic_version" in seen.body and not seen.body.keys() & {"model", "stream"}, "Malformed input"
        )
        super().check(seen)

    def error(self, message, code):
        return {"message": message}

    def framed(self, seen, events):
        names = {b":event-type": b"chunk", b":message-type": b"event", b":content-type": b"application/json"}
        head = b"".join(bytes([len(n)]) + n + struct.pack(">BH", 7, len(v)) + v for n, v in names.items())
        frames = []
        for event in events:
            payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
            frame = struct.pack(">II", len(head) + len(payload) + 16, len(head))
            frame += struct.pack(">I", zlib.crc32(frame)) + head + payload
            frames.append(frame + struct.pack(">I", zlib.crc32(frame)))
        return frames


class VertexClaude(Anthropic):
    """SDK: anthropic/_cloud_clients/vertex."""

    model = "vertex/claude-sonnet-5-6"
    check_key = StandIn.check_key

    def environment(self):
        place = {"GOOGLE_CLOUD_PROJECT": "my-project", "GOOGLE_CLOUD_LOCATION": "europe-west1"}
        return place | {"VERTEX_ACCESS_TOKEN": KEY, "VERTEX_BASE_URL": self.url}

    def check(self, seen):
        path = "/v1/projects/my-project/locations/europe-west1/publishers/anthropic/models/"
        require(seen.path.startswith(path), "Not found", 404)
        require("anthropic_version" in seen.body and "model" not in seen.body, "Malformed input")
        super().check(seen)


class OpenAI(StandIn):
    model = "openai/gpt-6.1-terra"

    def chosen(self, monkeypatch):
        """At an address of its own, HIVE cannot know that Responses is served, unless it is told."""
        from hive.settings.paths import hermes_home
        from tests.support.team import configure

        configure(hermes_home(), provider_defaults={"openai": {"base_url": self.url}})
        return super().chosen(monkeypatch)

    def check(self, seen):
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as Params

        # Users' reports: litellm#34569, onyx#15008.
        if seen.wire == "chat":
            require(
                not seen.tool_names,
                f"Function tools with reasoning_effort are not supported for {seen.model} in /v1/chat/completions. "
                "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            )
            return
        # SDK: response_create_params.py.
        for name in seen.body.keys() - Params.__annotations__.keys():
            raise Broken(f"Unknown parameter: '{name}'.")
        # Users' reports: OpenAI's forum, thread 1412047.
        require("temperature" not in seen.body, "Unsupported parameter: 'temperature' is not supported.")
        # SDK: response_create_params.py, on `include`. That an item must follow rests on users' reports.
        for item, following in zip(seen.turns, [*seen.turns[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                require(
                    item.get("encrypted_content") and "id" in following, f"Item {item['id']} not found.", 404
                )

    def dress(self, seen, say, events):
        if seen.wire == "responses":  # SDK: response_usage.py
            usage = events[-1]["response"]["usage"]
            usage["input_tokens_details"]["cache_write_tokens"] = say.input_tokens
            usage["output_tokens_details"] = {"reasoning_tokens": self.thought_tokens}


class Azure(OpenAI):
    """SDK: openai/lib/azure.py, for the header and the query."""

    model = "azure/my-deployment"
    chosen = StandIn.chosen

    def environment(self):
        target = f"{self.origin}/openai/responses?api-version=2026-04-01-preview"
        return {"AZURE_OPENAI_API_KEY": KEY, "AZURE_OPENAI_ENDPOINT": target}

    def check_key(self, seen):
        require(seen.headers["api-key"] == KEY, "Access denied due to invalid subscription key.", 401)
        require(seen.path == "/openai/responses?api-version=2026-04-01-preview", "Resource not found", 404)


class DeepSeek(StandIn):
    model = "deepseek/deepseek-v4-pro"
    thought_tokens = 26_000

    def check(self, seen):
        # api-docs.deepseek.com/guides/thinking_mode; users' reports: hermes-agent#15228.
        require(
            not seen.tool_names or all("reasoning_content" in turn for turn in replies(seen)),
            "The reasoning_content in the thinking mode must be passed back to the API.",
        )
        # Users' reports: hermes-agent#102849, earendil-works/pi#8018.
        kind = seen.body.get("response_format", {}).get("type")
        require(kind != "json_schema", "This response_format type is unavailable now")
        require(not kind or "json" in seen.text.lower(), "Prompt must contain the word 'json'")
        require("max_tokens" in seen.body, "It would ignore the cap.")


class Gemini(StandIn):
    model = "gemini/gemini-3.8-flash"

    def check(self, seen):
        # Users' reports: gitcode.com/openJiuwen/iCode/issues/248; strands-agents/sdk-python#1298 for the way round.
        for call in (turn["tool_calls"][0] for turn in replies(seen) if "tool_calls" in turn):
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            require(signature, "Function call is missing a thought_signature in functionCall parts.")
            require(
                signature in (digest(call["id"]), "skip_thought_signature_validator"),
                "Corrupted thought signature.",
            )

    def error(self, message, code):
        """Users' reports: gemini-cli#27665."""
        return [{"error": {"code": code, "message": message, "status": "INVALID_ARGUMENT"}}]

    def dress(self, seen, say, events):
        """Its calls come whole and with no index, and only the total shows its thinking. From users' reports."""
        calls = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in say.calls
        ]
        for call in calls[:1]:
            call["extra_content"] = {"google": {"thought_signature": digest(call["id"])}}
        usage = events[-1]["usage"] | {"completion_tokens": say.output_tokens - self.thought_tokens}
        delta = {"content": say.text, "tool_calls": calls}
        finish = {"length": "length", "refusal": "content_filter: PROHIBITED_CONTENT"}.get(say.stop, "stop")
        events[:] = [{"choices": [{"delta": delta, "finish_reason": finish}], "usage": usage}]


class VertexGemini(Gemini):
    model, served = "vertex/gemini-3.8-flash", "google/gemini-3.8-flash"
    environment = VertexClaude.environment

    def check(self, seen):
        """The path rests on users' code."""
        path = "/v1/projects/my-project/locations/europe-west1/endpoints/openapi/chat/completions"
        require(seen.path == path, "Not found", 404)
        super().check(seen)


class OpenRouter(StandIn):
    model = "openrouter/anthropic/claude-sonnet-5.6"
    cost = 0.0123

    def check(self, seen):
        # Users' reports: opencode#4367.
        for turn in (each for each in replies(seen) if "tool_calls" in each):
            [detail, *more] = turn.get("reasoning_details") or [{}]
            is_whole = not more and detail.get("signature") == digest(detail.get("text"))
            require(is_whole, "Invalid `signature` in `thinking` block")

    def error(self, message, code):
        """openrouter.ai/docs/api_reference/errors; users' reports: crush#279."""
        return {"error": {"code": code, "message": "Provider returned error", "metadata": {"raw": message}}}

    def dress(self, seen, say, events):
        detail = {"type": "reasoning.text", "index": 0}
        rename_thoughts(
            events, lambda text: {"reasoning": text, "reasoning_details": [detail | {"text": text}]}
        )
        deltas(events)[-1]["reasoning_details"] = [detail | {"signature": digest(say.reasoning)}]
        events[-1]["usage"]["cost"] = self.cost


class Groq(StandIn):
    model = "groq/openai/gpt-oss-120b"

    def check(self, seen):
        # From users' reports.
        is_plain = not any("reasoning_content" in turn for turn in replies(seen))
        require(is_plain, "property 'reasoning_content' is unsupported")

    def dress(self, seen, say, events):
        rename_thoughts(events, lambda text: {"reasoning": text})
        usage = events.pop()["usage"]
        events[-1]["x_groq"] = {"usage": usage}


class Mistral(StandIn):
    model = "mistral/mistral-medium-latest"

    def check(self, seen):
        # Users' reports: openai-agents-python#442, avante.nvim#2347.
        require("stream_options" not in seen.body, "stream_options: Extra inputs are not permitted", 422)
        # Users' reports: mistral-common#169, hermes-agent#20154.
        roles = " ".join(turn["role"] for turn in seen.turns)
        require("tool user" not in roles, "Unexpected role 'user' after role 'tool'")

    def error(self, message, code):
        return {"object": "error", "message": message, "type": "invalid_request_message_order"}

    def dress(self, seen, say, events):
        thinking = {"type": "thinking"}
        rename_thoughts(
            events, lambda text: {"content": [thinking | {"thinking": [{"type": "text", "text": text}]}]}
        )


class XAI(StandIn):
    model = "xai/grok-4.7"
    cost = 0.0037756

    def dress(self, seen, say, events):
        """docs.x.ai/developers/cost-tracking."""
        events[-1]["response"]["usage"]["cost_in_usd_ticks"] = 37_756_000


class Together(StandIn):
    model = "together/zai-org/GLM-5.3"


class Ollama(StandIn):
    model = "ollama/qwen3:8b"

    def environment(self):
        return {"OLLAMA_HOST": self.origin.removeprefix("http://")}

    def check_key(self, seen):
        require("Authorization" not in seen.headers, "It was sent someone else's key.")

    def check(self, seen):
        # Not a refusal of Ollama's: from users' reports, a thought that is left out is simply lost.
        require(all("reasoning" in turn for turn in replies(seen)), "Its template would lose the thought.")

    def dress(self, seen, say, events):
        rename_thoughts(events, lambda text: {"reasoning": text})


class LMStudio(StandIn):
    model = "lmstudio/qwen/qwen3.6-35b-a3b"
    check_key = Ollama.check_key

    def __init__(self, answer):
        entry = {"id": "qwen/qwen3.6-35b-a3b"}
        pages = {
            "/v1/models": {"data": [entry | {"owned_by": "organization_owner"}]},
            "/api/v0/models": {
                "data": [entry | {"max_context_length": 262_144, "loaded_context_length": 16_384}]
            },
        }
        super().__init__(answer, pages=pages)

    def environment(self):
        return {"LM_BASE_URL": self.url}

    def check(self, seen):
        # Users' reports: lmstudio-bug-tracker#546, openhuman#3550.
        require(len(seen.text) // 4 < 16_384, "The model is loaded with context length of only 16384 tokens")

    def error(self, message, code):
        return {"error": message}


ALL = (
    Anthropic, Gemini, Azure, Bedrock, DeepSeek, Groq, LMStudio, Mistral, Ollama, OpenAI, OpenRouter, Together,
    VertexClaude, VertexGemini, XAI,
)  # fmt: skip
