"""Tries what a build needs of each model. What it prints may be published, so it names no key and no private host."""

import asyncio
import json
import platform
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from msgspec import structs

from hive.cli.doctor.findings import Finding, Result
from hive.cli.doctor.models import endpoints_in_use
from hive.cli.terminal.screens import spending
from hive.errors import HiveError
from hive.i18n import tr
from hive.models import connect, notices
from hive.models.activity import watching
from hive.models.dialects import address_of, dialect_of
from hive.models.types import Message, Reply, Request, ToolSchema, Usage
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings
from hive.settings.secrets import known_secrets, redact
from hive.text import one_line

_MOST_TURNS = 4
_REPLY_TOKENS = 16_000  # as a Coder asks for, so that a server which refuses it does so here
_SYSTEM = Message("system", "You are being tested. Be brief.")
_STOCK = ToolSchema(
    "count_stock",
    "How many of a part are in stock.",
    {"type": "object", "properties": {"part": {"type": "string"}}, "required": ["part"]},
)
_SCHEMA = {"type": "object", "properties": {"answer": {"type": "integer"}}, "required": ["answer"]}


def probe(settings: Settings) -> Iterator[Finding]:
    secrets = known_secrets(settings)
    versions = ", ".join(f"{name} {version(name)}" for name in ("hive-builder", "openai", "anthropic"))
    yield Finding(
        "versions", "ok", f"{versions}, Python {platform.python_version()}, {platform.system()}", ""
    )
    for endpoint in endpoints_in_use(settings):
        if isinstance(endpoint, str):
            results = iter([("model", Result("fail", endpoint, "hive setup"))])
        else:
            results = _Probe(endpoint, settings).run()
        for check, result in results:
            detail = redact(result.detail, secrets).replace(str(Path.home()), "~")
            yield Finding(check, result.status, one_line(detail, 600), result.fix)


class _Probe:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self._endpoint, self._usage = endpoint, Usage()
        self._notices: list[str] = []
        self._activities: set[bool] = set()  # True for thinking
        self._returned_thinking = False
        requests = structs.replace(settings.requests, max_tries=2)
        self._model = connect(
            endpoint, structs.replace(settings, requests=requests), notify=self._notices.append
        )

    def run(self) -> Iterator[tuple[str, Result]]:
        endpoint = self._endpoint
        facts = filter(None, (endpoint.provider, endpoint.wire, endpoint.reasoning_effort))
        if endpoint.provider == "embedded":
            yield "model", Result("skip", tr("{model}; not asked", model=endpoint.model))
            return
        yield "model", Result("ok", f"{endpoint.model} ({', '.join(facts)})")
        for check, step in (("tools", self._tool_loop), ("schema", self._structured_output)):
            try:
                yield check, step()
            except HiveError as error:
                yield check, Result("fail", self._public(str(error)), "hive setup")
        if self._usage.total_tokens:
            yield from (
                ("thinking", self._thinking()),
                ("streaming", self._streaming()),
                ("usage", self._bill()),
            )
        yield from (("model", Result("warn", self._public(notice))) for notice in self._notices)

    def _ask(self, request: Request) -> Reply:
        request = structs.replace(request, max_tokens=_REPLY_TOKENS, headers={"X-Hive-Role": "doctor"})
        with watching(lambda thinking, tokens: self._activities.add(thinking)):
            reply = asyncio.run(self._model.generate(request))
        self._usage += reply.usage
        if reply.stop == "refusal":
            raise HiveError(tr("The model declined to answer."))
        return reply

    def _tool_loop(self) -> Result:
        if not self._model.capabilities().tool_calls:
            return Result("warn", tr("builds use this model without tools"))
        messages = [_SYSTEM, Message("user", "Look up the stock of bolts. Reply with twice that number.")]
        for _ in range(_MOST_TURNS):
            said = self._ask(Request(messages=tuple(messages), tools=(_STOCK,))).message
            self._returned_thinking = any(message.native for message in messages)
            if not said.tool_calls:
                break
            messages += [said, *(Message("tool", "371", tool_call_id=call.id) for call in said.tool_calls)]
        if messages[-1].role == "tool" and "742" in said.content:
            return Result("ok", tr("it called a tool and used the result"))
        if not self._model.capabilities().tool_calls:  # as the server has now shown
            return Result("warn", tr("builds use this model without tools"))
        return Result("fail", tr("it did not answer from the tool's result"), "hive setup")

    def _structured_output(self) -> Result:
        question = Message("user", 'What is 6 times 7? Reply in JSON, as in {"answer": 1}.')
        text = self._ask(Request(messages=(_SYSTEM, question), schema=_SCHEMA)).message.content
        with suppress(ValueError, LookupError, TypeError):
            if isinstance(json.loads(text)["answer"], int):
                return Result("ok", tr("its reply fits the schema"))
        return Result(
            "warn", tr("its reply is not the JSON that was asked for: {text}", text=one_line(text, 80))
        )

    def _thinking(self) -> Result:
        if {notices.dropped(name, self._model.name) for name in ("reasoning", "signature")} & set(
            self._notices
        ):
            return Result("warn", tr("its thinking was not taken back"))
        if self._returned_thinking:
            return Result("ok", tr("its thinking was sent back with the tool's result, and accepted"))
        return Result("skip", tr("there was no thinking to send back"))

    def _streaming(self) -> Result:
        if self._activities:
            return Result("ok", tr("replies arrive as they are written"))
        return Result("warn", tr("replies arrive in one piece"))

    def _bill(self) -> Result:
        if notices.dropped("stream_options", self._model.name) in self._notices:
            return Result("warn", tr("estimated: {spending}", spending=spending(self._usage)))
        return Result("ok", spending(self._usage))

    def _public(self, text: str) -> str:
        endpoint = self._endpoint
        if (address := address_of(endpoint)) != dialect_of(endpoint).base_url:
            text = text.replace(address, f"[{endpoint.provider}]")
        return redact(text, [endpoint.project])
