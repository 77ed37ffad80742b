"""The daemon as a whole process: its log and its signals."""

import asyncio
import logging
import os
import signal
import sys
from logging.handlers import RotatingFileHandler

from hive.daemon.loop import HiveDaemon
from hive.daemon.presence import log_path
from hive.errors import HiveError
from hive.i18n import tr
from hive.settings.paths import hermes_home, hive_home

LOG_BYTES = 5_000_000


def run_in_foreground(*, test_mode: bool) -> None:
    os.environ["HERMES_HOME"] = str(hermes_home())  # absolute, as builds start in another folder
    daemon = HiveDaemon(test_mode=test_mode)
    _start_logging()
    asyncio.run(_serve(daemon))


async def _serve(daemon: HiveDaemon) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, daemon.stop)
    await daemon.start()


def _start_logging() -> None:
    path = log_path(hive_home())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handlers: list[logging.Handler] = [
            RotatingFileHandler(path, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8")
        ]
    except OSError as error:
        raise HiveError(tr("Cannot write {path}: {reason}", path=path, reason=error.strerror)) from error
    if not os.path.samestat(os.fstat(sys.stderr.fileno()), path.stat()):
        handlers.append(logging.StreamHandler())
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", handlers=handlers)
    logging.getLogger("hive").setLevel(logging.INFO)
