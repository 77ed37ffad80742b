"""What can go wrong with an agent, sorted by who can mend it."""

from hive.errors import HiveError, UsageError


class ToolError(HiveError):
    """A tool could not do as it was asked. The model reads the message and may try again."""


class InvalidCall(ToolError):
    """The call named no known tool, or its arguments did not fit, so nothing was run."""


class ToolkitAlreadyBoundError(UsageError):
    """The toolkit already works for another agent."""


class RunFailed(HiveError):
    """`run_once` has no answer to return."""
