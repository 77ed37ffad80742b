"""What a caller sees when a model cannot answer."""

from hive.errors import Stopped


class ProviderError(Stopped):
    """No reply could be had, retries included. The message names the cause and the remedy."""


class BlankReply(ProviderError):
    """The model kept answering with nothing."""


class ContextOverflow(ProviderError):
    """The prompt does not fit. Asking again is pointless until the caller has made it shorter."""

    def __init__(self, message: str, context_tokens: int | None = None) -> None:
        super().__init__(message)
        self.context_tokens = context_tokens


class Refused(ProviderError):
    """The model, or its provider's filter, declined the request."""
