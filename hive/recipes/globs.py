"""Matching paths against .gitignore patterns, fast enough to go over a large repository many times."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from pathspec import GitIgnoreSpec


class Globs:
    def __init__(self, patterns: tuple[str, ...]) -> None:
        spec = GitIgnoreSpec.from_lines(patterns)
        # A path that holds no pattern's longest plain stretch matches none, which is quick to see.
        stretches = (re.split(r"\[.*\]|\\.|[*?/ ]", each) for each in patterns if not each.startswith("!"))
        self._might_match = re.compile("|".join(re.escape(max(each, key=len)) for each in stretches)).search
        self._matches = cache(spec.match_file)

    def match_file(self, path: str) -> bool:
        return bool(self._might_match(path)) and self._matches(path)

    def match_files(self, paths: Iterable[str]) -> Iterator[str]:
        return filter(self._matches, filter(self._might_match, paths))


globs = cache(Globs)
