"""Answer an AgentsHive server's tasks with a handler of your own. docs/remote.md shows how."""

from hive.integrations.remote.client import BackendClient
from hive.integrations.remote.errors import MissingRequest, RemoteError
from hive.integrations.remote.messages import Attachment, Message
from hive.integrations.remote.rest import AgentAPI

__all__ = ["AgentAPI", "Attachment", "BackendClient", "Message", "MissingRequest", "RemoteError"]
