"""Keeps a Mac from sleeping while the daemon runs."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from hive.i18n import tr

log = logging.getLogger(__name__)


@contextmanager
def kept_awake(platform: str = sys.platform) -> Iterator[None]:
    with ExitStack() as stack:
        if platform == "darwin":
            # -s holds only on mains power. -w ends the helper with this process, even after a kill.
            command = ["caffeinate", "-s", "-w", str(os.getpid())]
            try:
                helper = stack.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL))
                stack.callback(helper.terminate)
            except OSError as error:
                log.warning(tr("This Mac may sleep, as caffeinate did not start: {error}", error=error))
        yield
