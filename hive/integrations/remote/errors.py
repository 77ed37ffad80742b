"""What can go wrong between this machine and the server. No message holds the token."""

from hive.errors import HiveError


class RemoteError(HiveError):
    """A request failed. `status` is the HTTP status, or None where no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        """Whether it is worth another try. Such a request may also have taken effect."""
        return self.status is None or self.status in (408, 429) or self.status >= 500


class Refused(RemoteError):
    """The server will not have this token or this version, however often it is asked."""


class ClaimLost(RemoteError):
    """The task is not this runner's, which must write nothing more about it."""


class MissingRequest(HiveError, LookupError):
    """A message that the task must answer is no longer in its thread."""
