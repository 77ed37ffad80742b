"""Errors, sorted by who can mend them. Each message names the cause and the remedy."""

from hive.i18n import english, translated


class HiveError(Exception):
    """A problem that the command line shows as one message, without a traceback."""

    exit_status = 1


class UsageError(HiveError):
    """The caller's input is wrong, and nothing was changed."""

    exit_status = 2


class Waiting(HiveError):
    """The build needs a word from the user, who has no terminal to give it in."""

    exit_status = 3


class Stopped(HiveError):
    """Something outside the work is in the way: a budget, a provider, a toolchain, the disk.

    It is never a verdict on the work. It passes through tools, agents and attempts untouched, and
    the build goes on from the same place when it is resumed.
    """

    exit_status = 4

    @property
    def reason(self) -> str:
        """The message as a build stores it."""
        return self.args[0] if self.args else ""

    def __str__(self) -> str:
        return str(translated(self.reason))


class Interrupted(Stopped):
    """The user or the system asked this process to end."""

    exit_status = 130


class StopFlag:
    """Once it holds an error, no more work is begun or judged. Any thread may set it."""

    error: BaseException | None = None

    def set(self, error: BaseException | None = None) -> None:
        self.error = self.error or error or Interrupted(english("Interrupted. No finished work is lost."))
