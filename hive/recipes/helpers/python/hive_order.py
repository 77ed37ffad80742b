"""A pytest plugin: reverses or shuffles the tests by $PYTHONHASHSEED. Any two keep their order for one seed."""

import hashlib
import os
from typing import Any, List


def pytest_collection_modifyitems(items: List[Any]) -> None:
    seed = os.environ["PYTHONHASHSEED"]
    if seed == "1":
        items.reverse()
    else:
        # Files and classes stay together, so that their fixtures are set up once.
        items.sort(
            key=lambda item: [
                hashlib.sha256((seed + part).encode()).digest() for part in item.nodeid.split("::")
            ]
        )
