"""Pages and searches on the public web."""

from hive.tools.web.toolkit import WebToolkit

__all__ = ["WebToolkit"]
