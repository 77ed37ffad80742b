"""Pages and searches on the public web."""

import warnings

from hive.tools.web.toolkit import WebToolkit

__all__ = ["WebToolkit"]

# Importing trafilatura warns of this, though HIVE never lets it fetch anything.
warnings.filterwarnings("ignore", message="SOCKS support in urllib3")
