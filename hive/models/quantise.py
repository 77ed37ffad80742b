"""Quantise the embedded model once, and keep the result.

mistralrs holds the interpreter's lock while it quantises, which takes minutes. In this process
that would freeze the display and Ctrl-C, so a child process does it.
"""

import asyncio
import ctypes
import hashlib
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from hive.i18n import tr
from hive.models.errors import ProviderError
from hive.settings.install import require_extra
from hive.settings.paths import cache_dir
from hive.text import one_line

QUANTISATION = "Q4K"
_PR_SET_PDEATHSIG = 1
_STALL_SECONDS = 30.0


async def quantised(weights: Path, notify: Callable[[str], None]) -> Path:
    """The folder of the quantised copy, which is made if need be."""
    stamps = sorted((file.name, file.stat().st_mtime_ns) for file in weights.glob("*.safetensors"))
    key = repr((str(weights), stamps, QUANTISATION, version("mistralrs")))
    folder = cache_dir() / "models" / hashlib.sha256(key.encode()).hexdigest()[:16]
    if any(folder.glob("*.uqff")):
        return folder
    notify(tr("Preparing the embedded model. This happens once, and takes a few minutes."))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="unfinished-", dir=folder.parent) as draft:
        await _run_child(weights, Path(draft))
        if not any(folder.glob("*.uqff")):  # another process may have been quicker
            Path(draft).replace(folder)
    return folder


async def _run_child(weights: Path, draft: Path) -> None:
    command = [sys.executable, "-P", "-m", __name__, str(weights), str(draft)]
    child = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    finished = asyncio.ensure_future(child.communicate())
    try:
        await _while_it_works(child.pid, finished)
        output, _ = await finished
    finally:
        finished.cancel()
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if child.returncode:
        last_line = output.decode(errors="replace").strip().rpartition("\n")[2]
        raise load_failure(last_line or f"exit status {child.returncode}")


async def _while_it_works(pid: int, finished: asyncio.Future[Any]) -> None:
    """mistralrs 0.9.5 can deadlock in sharing out its memory, when about 12 GB are left once the weights are in."""
    worked = 0.0
    while not (await asyncio.wait([finished], timeout=_STALL_SECONDS))[0]:
        with suppress(psutil.NoSuchProcess):
            child, before = psutil.Process(pid), worked
            worked = sum(child.cpu_times()[:2])
            if worked == before and child.status() == psutil.STATUS_SLEEPING:
                raise ProviderError(
                    tr("Preparing the embedded model came to a standstill. Free some memory, and try again.")
                )


def load_failure(why: str) -> ProviderError:
    return ProviderError(
        tr(
            "The embedded model did not load. Check the free memory and disk space, "
            "or set embedded.model to a smaller one. ({why})",
            why=one_line(why, 300),
        )
    )


def _quantise(weights: str, draft: str) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # end with HIVE, even if that is killed
    library = require_extra("embedded", "mistralrs")
    target = str(Path(draft, "model.uqff"))
    # Every weight is in memory at once, so they are not widened as they are for running.
    source = library.Which.Plain(model_id=weights, dtype=library.ModelDType.BF16, write_uqff=target)
    library.Runner(source, in_situ_quant=QUANTISATION, token_source="none")
    os.sync()  # the folder's new name must not reach the disk before its contents


if __name__ == "__main__":
    _quantise(*sys.argv[1:])
