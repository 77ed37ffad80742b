"""The pictures of a request, and those that a browser took of the finished work, made fit to embed."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hive.i18n import tr
from hive.models.images import as_image
from hive.workspace.git import GitError
from hive.workspace.trees import TreeStore

PAGE_BYTES = 6_000_000


class Screenshot(NamedTuple):
    url: str
    source: str  # a data: address, or "" where the page has no room for it


def read_screenshots(store: TreeStore, entries: Mapping[str, str], gaps: list[str]) -> Iterator[Screenshot]:
    room = PAGE_BYTES
    for url, entry in entries.items():
        try:
            data = store.blob(found[1]) if (found := re.fullmatch(r"\d+ ([0-9a-f]+)", entry)) else b""
        except GitError:
            data = b""
        if not (image := as_image(data)):
            gaps.append(tr("the screenshot of {url}", url=url))
        elif len(data) > room:
            yield Screenshot(url, "")
        else:
            room -= len(data)
            yield Screenshot(url, image.url)
