"""The process that runs one attempt on a worker. It ends when its connection to the orchestrator closes."""

import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import msgspec
from filelock import FileLock, Timeout
from msgspec import structs

from hive.attempts.attempt import run_attempt
from hive.attempts.spec import AttemptSpec
from hive.cluster.messages import Disconnected, Ending, Greeting, Orders, edition, read
from hive.cluster.stand_ins import Home, came_from_orchestrator
from hive.errors import HiveError, Stopped, UsageError
from hive.i18n import set_language, tr
from hive.progress import listening
from hive.roles.prompts import borrow_prompts
from hive.settings.load import load_settings
from hive.settings.paths import hive_home
from hive.settings.schema import Settings
from hive.storage.files import remove_tree
from hive.workspace.processes import kill_all
from hive.workspace.sandbox import Sandbox, find_sandbox

_SECONDS_TO_UNWIND = 2


def own_sandbox(settings: Settings) -> Sandbox:
    """--no-sandbox does not apply to a worker: unconfined code could read its TLS key."""
    sandbox = find_sandbox(settings.sandbox.backend)
    if not sandbox or not sandbox.confined:
        raise UsageError(
            tr(
                "A worker runs generated code only in a sandbox, and this one has none. "
                "Install bubblewrap on it, and leave its sandbox.backend at auto."
            )
        )
    return sandbox


def main(descriptor: str, worker: str, name: str) -> NoReturn:
    connection, settings = Connection(int(descriptor)), load_settings(lambda warning: None)
    with suppress(Disconnected, ConnectionError):
        try:
            sandbox = own_sandbox(settings)
            with _folder() as folder:
                home = Home(connection, folder, sandbox)
                connection.send_bytes(msgspec.json.encode(Greeting(worker, name, edition())))
                _serve(home, settings)
        except (HiveError, OSError) as error:
            connection.send_bytes(msgspec.json.encode(Greeting(worker, name, edition(), str(error))))
            read(connection)
    os._exit(0)  # a thread of the attempt may still be busy


def _serve(home: Home, settings: Settings) -> None:
    attempt = None
    try:
        orders = home.channel.receive()
        attempt = threading.Thread(target=_attempt, args=(home, orders, settings), daemon=True)
        attempt.start()
        home.listen()
    except (HiveError, OSError) as error:
        _end(home, Ending(refusal=str(error)))
        while True:
            read(home.connection)
    finally:
        home.hang_up()  # first, so that a test which is killed below cannot be recorded as red
        kill_all()
        if attempt:
            attempt.join(_SECONDS_TO_UNWIND)


def _attempt(home: Home, orders: Orders, own: Settings) -> None:
    try:
        set_language(orders.language)
        for name, text in orders.prompts.items():
            (path := home.services.folder / "agents" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
        borrow_prompts(home.services.folder)
        spec = _on_this_machine(orders.spec, own)
        home.services.environments(spec.project, spec.context.settings).require_toolchain()
        with listening(partial(home.call, "progress", "publish")):
            ending = Ending(run_attempt(spec, home.services, orders.engines))
    except (HiveError, OSError) as error:
        is_own = isinstance(error, Stopped | OSError) and not came_from_orchestrator(error)
        ending = Ending(refusal=str(error)) if is_own else Ending(error=error)
    except ImportError as error:  # an extra that the build uses
        ending = Ending(refusal=str(error))
    except Exception:
        ending = Ending(error=RuntimeError(traceback.format_exc()))
    _end(home, ending)


def _on_this_machine(spec: AttemptSpec, own: Settings) -> AttemptSpec:
    """Limits are the build's, but what a sandbox may reach is for its machine to say."""
    settings = spec.context.settings
    local = {name: getattr(own.sandbox, name) for name in ("backend", "readable", "hosts", "allow_tcp")}
    settings = structs.replace(settings, sandbox=structs.replace(settings.sandbox, **local))
    return replace(spec, context=replace(spec.context, settings=settings))


def _end(home: Home, ending: Ending) -> None:
    with suppress(Disconnected):
        try:
            home.channel.send(ending)
        except (HiveError, OSError) as error:  # the result's bundle could not be made
            home.channel.send(Ending(refusal=str(error)))


@contextmanager
def _folder() -> Iterator[Path]:
    """A folder for this attempt. Those whose process died with the machine are cleared on the way."""
    root = hive_home() / "attempts"
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / "lock"):
        for other in root.glob("*/"):
            with suppress(Timeout, FileNotFoundError), FileLock(other / "lock", timeout=0):
                remove_tree(other)
        (folder := root / os.urandom(6).hex()).mkdir()
        (held := FileLock(folder / "lock")).acquire()
    try:
        yield folder
    finally:
        with suppress(OSError), FileLock(root / "lock"):
            remove_tree(folder)
        held.release()


if __name__ == "__main__":
    main(*sys.argv[1:])
