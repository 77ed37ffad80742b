"""A small model run by mistralrs in this process, for when no provider is configured."""

import asyncio
import json
import os
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

from hive.i18n import tr
from hive.models.backend import Answer, Counts, OnPiece, Piece, Try
from hive.models.errors import ProviderError
from hive.models.faults import Fault, Kind, read_fault
from hive.models.quantise import load_failure, quantised
from hive.models.types import Capabilities, Message, Request
from hive.models.weights import download, folder_of, pending_download
from hive.settings.install import require_extra

__all__ = ["Embedded", "download", "load_library", "pending_download"]

_CONTEXT_TOKENS = 8192  # a CPU would read a longer prompt for too long
_TEMPERATURE = 0.2
_FEW_CORES = 4
# Free white space costs tokens, and lets a small model write blanks without end.
_GRAMMAR = {"lenient": True, "whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

_runners: dict[str, Any] = {}
_turn = threading.Lock()


def load_library() -> Any:
    """mistralrs reads these variables once, when it is imported."""
    os.environ.setdefault("RUST_LOG", "off")  # its log would spoil the display
    if (cores := os.cpu_count() or 1) <= _FEW_CORES:
        # Its threads spin while they wait for each other, so one that shares a core slows them all.
        os.environ.setdefault("CANDLE_NUM_THREADS", str(max(1, cores - 1)))
    return require_extra("embedded", "mistralrs")


class Embedded:
    def __init__(self, model: str, notify: Callable[[str], None]) -> None:
        self._model = model
        self._notify = notify

    def discover(self) -> Capabilities:
        context = _CONTEXT_TOKENS
        if folder := folder_of(self._model):
            with suppress(KeyError, ValueError):
                config = json.loads((folder / "config.json").read_bytes())
                context = min(context, config["max_position_embeddings"])
        return Capabilities(context, tool_calls=False, small=True)

    async def send(self, attempt: Try, on_piece: OnPiece) -> Answer:
        limit = asyncio.timeout(attempt.seconds)
        try:
            async with limit:
                while not _turn.acquire(blocking=False):  # polled, so that the wait can be cancelled
                    await asyncio.sleep(0.05)
                try:
                    return await self._generate(attempt.request, on_piece)
                finally:
                    _turn.release()
        except TimeoutError:
            if not limit.expired():
                raise
            raise Fault(Kind.STALLED) from None

    async def _generate(self, request: Request, on_piece: OnPiece) -> Answer:
        if self._model not in _runners:
            _runners[self._model] = await self._load()
        text = ""
        async with aclosing(_chunks(_runners[self._model], _native(request))) as chunks:
            async for chunk in chunks:
                choice = chunk.choices[0]
                text += choice.delta.content or ""
                if choice.delta.content:
                    on_piece(Piece("text", choice.delta.content))
                if choice.finish_reason:
                    usage = chunk.usage
                    counts = Counts(usage.prompt_tokens, usage.completion_tokens) if usage else Counts()
                    return Answer(
                        Message("assistant", text),
                        "length" if choice.finish_reason == "length" else "end",
                        counts,
                    )
        raise Fault(Kind.BROKEN)

    async def _load(self) -> Any:
        library = load_library()
        if (weights := folder_of(self._model)) is None:
            raise ProviderError(
                tr(
                    "{model} has not been downloaded. Run HIVE in a terminal, or with --yes.",
                    model=self._model,
                )
            )
        try:
            return _runner(library, await quantised(weights, self._notify))
        except (OSError, RuntimeError, ValueError) as error:
            raise load_failure(str(error)) from None


def _runner(library: Any, folder: Path) -> Any:
    shards = sorted(map(str, folder.glob("*.uqff")))
    source = library.Which.Plain(model_id=str(folder), dtype=library.ModelDType.F32, from_uqff=shards)
    return library.Runner(source, max_seqs=1, prefix_cache_n=4, token_source="none")


def _native(request: Request) -> Any:
    from mistralrs import ChatCompletionRequest

    grammar = json.dumps(request.schema | {"x-guidance": _GRAMMAR}) if request.schema else None
    return ChatCompletionRequest(
        model="default",
        messages=[
            {"role": message.role, "content": message.content.encode("utf-8", "replace").decode()}
            for message in request.messages
        ],
        max_tokens=request.max_tokens,
        temperature=_TEMPERATURE if request.temperature is None else request.temperature,
        grammar=grammar,
        grammar_type="json_schema" if grammar else None,
        enable_thinking=False,
        stream=True,
    )


async def _chunks(runner: Any, request: Any) -> AsyncGenerator[Any, None]:
    """The library blocks until each chunk is ready, so a thread waits for them."""
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[Any] = asyncio.Queue()
    abandoned = threading.Event()

    def put(item: object) -> None:
        with suppress(RuntimeError):  # the caller's loop has closed
            loop.call_soon_threadsafe(queue.put_nowait, item)

    def read() -> None:
        try:
            for chunk in runner.send_chat_completion_request(request):
                if abandoned.is_set():
                    return
                put(chunk)
            put(None)
        except BaseException as error:  # a panic in the library is not an Exception
            put(read_fault(400, str(error)))

    threading.Thread(target=read, name="embedded-model", daemon=True).start()
    try:
        while (item := await queue.get()) is not None:
            if isinstance(item, Fault):
                raise item
            yield item
    finally:
        abandoned.set()
