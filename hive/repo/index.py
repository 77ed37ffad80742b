"""What is known of each file, worked out once for each blob."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

import msgspec

from hive.repo.cache import Cache
from hive.repo.content import TOO_LARGE, blob_of, is_file, skipped_by_name, skipped_by_text, sources
from hive.repo.languages import LANGUAGES
from hive.repo.paths import suffix_of
from hive.repo.symbols import Symbol, symbols_of
from hive.repo.terms import count_terms, terms_of
from hive.settings.paths import cache_dir
from hive.workspace.trees import Tree

_EXTRACTOR = ("content", "index", "languages", "symbols", "terms")
_BATCH_FILES = 1000  # a kill loses no more than these, and memory does not grow with the repository


class Indexed(msgspec.Struct, frozen=True, array_like=True, gc=False):
    skipped: str = ""  # the reason, for a file that was not read
    symbols: list[Symbol] = []
    terms: dict[str, int] = {}
    defined_terms: list[str] = []


_decode = msgspec.msgpack.Decoder(Indexed).decode


def indexed(tree: Tree, paths: Iterable[str]) -> Iterator[tuple[str, Indexed]]:
    """The entries of those paths that are files, in the order given."""
    store = Cache(cache_dir() / "index" / f"{_version()}.sqlite")
    files = [path for path in paths if is_file(tree, path)]
    for first in range(0, len(files), _BATCH_FILES):
        batch = files[first : first + _BATCH_FILES]
        # The same bytes are read differently under another suffix.
        keys = {
            path: f"{blob_of(tree, path)}.{suffix_of(path)!a}" for path in batch if not skipped_by_name(path)
        }
        known = store.get(list(keys.values()))
        missing = {key: path for path, key in keys.items() if key not in known}
        if missing:
            texts = sources(tree, missing.values())
            new = {keys[path]: msgspec.msgpack.encode(_extract(path, text)) for path, text in texts}
            store.put(new)
            known |= new
        for path in batch:
            yield path, _decode(known[keys[path]]) if path in keys else Indexed(skipped_by_name(path))


def _extract(path: str, text: str | None) -> Indexed:
    if text is None:
        return Indexed(TOO_LARGE)
    if reason := skipped_by_text(path, text):
        return Indexed(reason)
    symbols = symbols_of(path, text)
    defined = terms_of(" ".join(symbol.short_name for symbol in symbols))
    return Indexed("", symbols, count_terms(text), sorted(defined))


@cache
def _version() -> str:
    """Made from the extractor itself, so that nobody has to remember to raise a number."""
    digest = hashlib.sha256()
    for module in _EXTRACTOR:
        digest.update(Path(__file__).with_name(f"{module}.py").read_bytes())
    for package in sorted({"tree_sitter", *(language.package for language in LANGUAGES.values())}):
        digest.update(metadata.version(package).encode())
    return digest.hexdigest()[:16]
