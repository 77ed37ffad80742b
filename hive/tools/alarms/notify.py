"""Desktop notifications. The text travels as an argument of its own, never inside a script."""

import html
import logging
import subprocess
import sys

from hive.i18n import tr
from hive.text import one_line

log = logging.getLogger(__name__)

_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


def notification_command(title: str, text: str, platform: str = sys.platform) -> list[str]:
    text = one_line(text, 500)
    if platform == "darwin":
        return ["osascript", *(part for line in _APPLESCRIPT for part in ("-e", line)), "--", title, text]
    # notify-send expands backslash escapes in the body, and the desktop reads it as markup.
    body = html.escape(text, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=HIVE", "--", title, body]


def notify(text: str) -> None:
    """Show a notification. Where that is impossible, as on a server, log a warning with the text."""
    try:
        command = notification_command(tr("HIVE alarm"), text)
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        log.warning(tr("Cannot show the alarm '{text}': {error}", text=one_line(text, 500), error=error))
