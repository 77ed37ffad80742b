"""Runs an external coding engine on one task: in the sandbox, within the deadline and the budget."""

import asyncio
import json
import math
import os
import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hive.engines.gateway import Gateway
from hive.engines.records import Engine, expand_home, fill
from hive.engines.reports import Report, read_report
from hive.engines.routes import NoRoute, Route, route_for
from hive.errors import Interrupted
from hive.i18n import tr
from hive.models import prices
from hive.models.backend import Counts
from hive.models.dialects import dialect_of, is_known_to_reason
from hive.models.faults import explain
from hive.models.lessons import REASONING_ROOM
from hive.models.tokens import estimate_request, estimate_tokens
from hive.models.types import Capabilities, Message, Meter, Model, Request, Usage
from hive.settings.endpoint import Endpoint
from hive.storage.files import remove_tree
from hive.text import clip, one_line, printable
from hive.workspace.paths import inside
from hive.workspace.processes import KILLED, Finished, KillSwitch
from hive.workspace.sandbox import Policy, Sandbox, toolchain_paths

_REPLY_TOKENS = 16_000  # for a request that names no limit of its own
_MAX_ARGUMENT_BYTES = 100_000  # Linux takes 128 KiB
_MAX_TEXT = 20_000
_LIMITS: dict[str, Any] = {"memory_mb": 8192, "output_bytes": 8_000_000}


@dataclass(frozen=True)
class EngineResult:
    """`ok` means only that the engine ended without complaint. The gates judge its work."""

    ok: bool
    text: str = ""
    usage: Usage = field(default_factory=Usage)
    failure: str = ""


def obstacle(engine: Engine, endpoint: Endpoint) -> str:
    """Why this engine cannot run with this model, with the remedy. Empty if it can."""
    if not engine.installed():
        remedy = tr(" Install it with `{command}`.", command=engine.install) if engine.install else ""
        return tr("The program {program} was not found.", program=engine.command[0]) + remedy
    try:
        route_for(engine, endpoint)
    except NoRoute as reason:
        return str(reason)
    return ""


def run_engine(
    engine: Engine,
    *,
    prompt: str,
    tree: Path,
    scratch: Path,
    model: Model,
    endpoint: Endpoint,
    meter: Meter,
    headers: dict[str, str],
    sandbox: Sandbox,
    env: Mapping[str, str],
    readable: tuple[Path, ...],
    seconds: float,
) -> EngineResult:
    """Let the engine work in `tree`. A spent budget, a refused key or an outage raises `Stopped`."""
    if failure := obstacle(engine, endpoint):
        return EngineResult(False, failure=failure)
    route = route_for(engine, endpoint)
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="e", dir=scratch)).resolve()
    needs = (*readable, *_engine_paths(engine))
    policy = Policy((tree, scratch), needs, network=True, seconds=seconds, **_LIMITS)
    own_model = model if route.endpoint is endpoint else None
    run = _Run(engine, route, own_model, prompt, tree.resolve(), folder, sandbox, policy, env)
    try:
        return run.through_gateway(meter, headers) if route.wire else run.directly(meter, headers)
    finally:
        if folder.is_symlink():
            folder.unlink()
        remove_tree(folder)


def _engine_paths(engine: Engine) -> tuple[Path, ...]:
    extra = [expand_home(path) for path in engine.readable]
    return (*map(Path, extra), *toolchain_paths(str(engine.program()), "git", "node", *extra))


@dataclass
class _Run:
    engine: Engine
    route: Route
    model: Model | None  # None when the engine uses its own provider
    prompt: str
    tree: Path
    folder: Path
    sandbox: Sandbox
    policy: Policy
    env: Mapping[str, str]

    def through_gateway(self, meter: Meter, headers: dict[str, str]) -> EngineResult:
        context = (self.model.capabilities() if self.model else Capabilities()).context_tokens
        switch = KillSwitch()
        reasons = is_known_to_reason(self.route.endpoint)
        gateway = Gateway(
            self.route,
            meter=meter,
            price=self._price,
            headers=headers,
            default_max_tokens=min(_REPLY_TOKENS + REASONING_ROOM[0], context // 2)
            if reasons
            else min(_REPLY_TOKENS, context // 4),
            kill_engine=switch.pull,
        )
        assert self.route.wire
        values = {
            "origin": gateway.origin,
            "url": f"{gateway.origin}/v1",
            "token": gateway.token,
            "wire": self.engine.wire_names.get(self.route.wire, self.route.wire),
            "context_tokens": str(context),
            # An engine would tell DeepSeek by its address, which the gateway hides.
            "reasoning": "deepseek" if dialect_of(self.route.endpoint).reasoning_on_every_turn else "auto",
        }
        with gateway, switch.armed():
            try:
                finished = self._execute(values, {})
            except Interrupted:
                if not switch.pulled:
                    raise
                finished = Finished(KILLED, "", "")
        if gateway.error:
            raise gateway.error
        report = self._report(finished)
        failure = self._failure(finished, report)
        if failure and (outage := gateway.outage()):
            raise outage
        if failure and gateway.fault:
            refusal = str(explain(gateway.fault, self.route.endpoint, 1))
            failure = tr("{engine} failed: {reason}", engine=self.engine.name, reason=refusal)
        return self._result(report, gateway.usage, failure)

    def directly(self, meter: Meter, headers: dict[str, str]) -> EngineResult:
        """Without the gateway, the budget is checked before the run and charged after it."""
        asked = Request(messages=(Message("user", self.prompt),), max_tokens=_REPLY_TOKENS, headers=headers)
        request = asyncio.run(meter.admit(asked))
        counts = Counts(estimate_request(request))
        try:
            own = self.engine.provider
            finished = self._execute({}, {own.key_env: self.route.key} if own else {})
            report = self._report(finished)
            output = report.counts.output or estimate_tokens(report.text)
            counts = Counts(report.counts.input or counts.input, output)
        finally:
            usage = self._price(counts)
            meter.settle(request, usage, wasted=False)
        return self._result(report, usage, self._failure(finished, report))

    @property
    def _home(self) -> Path:
        return self.folder / "home"

    def _execute(self, values: dict[str, str], secrets: dict[str, str]) -> Finished:
        tmp, prompt_file = self.folder / "tmp", self.folder / "task.md"
        tmp.mkdir()
        prompt = self.prompt.replace("\0", "").encode(errors="replace")
        prompt_file.write_bytes(prompt)
        fits = len(prompt) <= _MAX_ARGUMENT_BYTES and not prompt.startswith(b"-")
        values = values | {
            "model": self.route.endpoint.model,
            "tree": str(self.tree),
            "home": str(self._home),
            "tmp": str(tmp),
            "seconds": str(math.ceil(self.policy.seconds)),
            "prompt_file": str(prompt_file),
            "prompt": prompt.decode() if fits else f"Read {prompt_file} in full, and do what it says.",
        }
        # The project's tools come first. HIVE's own PATH is where the engine's interpreter is.
        path = os.pathsep.join(filter(None, [self.env.get("PATH"), os.environ.get("PATH")]))
        self._make_home(values, path)
        words = self.engine.command[1:]
        on_stdin = not any("{prompt}" in word or "{prompt_file}" in word for word in words)
        return self.sandbox.run(
            [str(self.engine.program()), *(fill(word, values) for word in words)],
            cwd=self.tree,
            env=self._environment(values, path) | secrets,
            policy=self.policy,
            stdin=prompt.decode() if on_stdin else None,
        )

    def _make_home(self, values: Mapping[str, str], path: str) -> None:
        self._home.mkdir()
        # A JSON string's escapes also hold inside the double quotes of TOML and YAML.
        quoted = {name: json.dumps(value, ensure_ascii=False)[1:-1] for name, value in values.items()}
        files = {name: fill(template, quoted) for name, template in self.engine.files.items()}
        # Several engines run commands in a login shell, which would lose the project's PATH.
        for name, text in {".profile": f"export PATH={shlex.quote(path)}\n", **files}.items():
            file = inside(self._home, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")

    def _environment(self, values: Mapping[str, str], path: str) -> dict[str, str]:
        env = {name: value for name, value in self.env.items() if not name.startswith("XDG_")}
        env |= {"PATH": path, "HOME": values["home"], "TMPDIR": values["tmp"], "NO_COLOR": "1"}
        for name in ("NO_PROXY", "no_proxy"):
            env[name] = ",".join(filter(None, ["127.0.0.1", env.get(name)]))
        return env | {name: fill(template, values) for name, template in self.engine.environment.items()}

    def _report(self, finished: Finished) -> Report:
        return read_report(self.engine.result, self._without_key(finished.stdout), self._home)

    def _failure(self, finished: Finished, report: Report) -> str:
        name = self.engine.name
        if finished.timed_out:
            return tr(
                "{engine} did not finish within {seconds} s. Raise coder.deadline_seconds to give it longer.",
                engine=name,
                seconds=f"{self.policy.seconds:g}",
            )
        if finished.ok and report.error is None:
            return ""
        said = self._without_key(report.error or finished.stderr.strip() or finished.stdout)
        reason = one_line(clip(said, 500), 600) or tr("exit status {code}", code=finished.code)
        return tr("{engine} failed: {reason}", engine=name, reason=reason)

    def _result(self, report: Report, usage: Usage, failure: str) -> EngineResult:
        return EngineResult(not failure, printable(clip(report.text, _MAX_TEXT)), usage, failure)

    def _without_key(self, text: str) -> str:
        # Behind the gateway an engine never had the key, and a local server's may be a common word.
        return text.replace(self.route.key, "[key]") if self.route.key and not self.route.wire else text

    def _price(self, counts: Counts) -> Usage:
        usage = prices.usage(self.route.endpoint, counts)
        if (
            usage.unpriced_tokens
            and self.model
            and (usd := self.model.price(counts.input, counts.output)) is not None
        ):
            return Usage(counts.input, counts.output, usage.cached_tokens, usd)
        return usage
