"""Named fault points, so that a crash can be staged at any write or merge.

`HIVE_FAULT=NAME[:N[:kill|full]]` makes the Nth visit to a point whose name matches the glob NAME kill
the process, or fail as a full disk does.
"""

import errno
import os
import signal
from collections import Counter
from fnmatch import fnmatch

_visits: Counter[str] = Counter()


def fault_point(name: str) -> None:
    staged = os.environ.get("HIVE_FAULT")
    if not staged:
        return
    pattern, visit, kind = [*staged.split(":"), "", ""][:3]
    if not fnmatch(name, pattern):
        return
    _visits[staged] += 1
    if _visits[staged] < int(visit or 1):
        return
    if kind == "full":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    os.kill(os.getpid(), signal.SIGKILL)
