"""Named fault points, so that a crash can be staged at any write or merge.

`HIVE_FAULT=NAME[:N[:kill|full]]` makes the Nth visit to a point whose name matches the glob NAME kill
the process, or fail as a full disk does, as then does every later visit.
"""

import errno
import os
import re
import signal
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import count

from hive.errors import UsageError
from hive.i18n import tr

_STAGED = re.compile(r"([^:]+)(?::([0-9]{0,9})(?::(kill|full))?)?")
_visits: dict[str, Iterator[int]] = {}  # counters that threads can share


def fault_point(name: str) -> None:
    if not (staged := os.environ.get("HIVE_FAULT")):
        return
    if not (parts := _STAGED.fullmatch(staged)):
        raise UsageError(tr("HIVE_FAULT must look like NAME[:N[:kill|full]]. Mend it, or unset it."))
    pattern, visit, kind = parts.groups()
    if not fnmatch(name, pattern) or next(_visits.setdefault(staged, count(1))) < int(visit or 1):
        return
    if kind == "full":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    os.kill(os.getpid(), signal.SIGKILL)
