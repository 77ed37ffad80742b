"""Saved web links."""

from hive.tools.links.store import NamedLinkStore
from hive.tools.links.toolkit import LinkToolkit

__all__ = ["LinkToolkit", "NamedLinkStore"]
