"""What the system refuses, as a message with its remedy."""

import errno

from hive.errors import HiveError, Stopped
from hive.i18n import tr
from hive.settings.paths import hermes_home
from hive.storage.files import is_disk_full


def explained(error: OSError) -> HiveError:
    place, reason = error.filename, error.strerror or str(error)
    if place is None and is_disk_full(error):
        return Stopped(tr("The disk is full. Free some space, or send the output elsewhere, then try again."))
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM) and str(place).startswith(str(hermes_home())):
        return Stopped(
            tr(
                "{path} cannot be used: {reason}. Make it writable, or set HERMES_HOME to a folder that is.",
                path=place,
                reason=reason,
            )
        )
    return Stopped(tr("{error}. Mend that, then try again.", error=f"{place}: {reason}" if place else reason))
