"""A ChromaDB index of texts that are kept elsewhere. It can be deleted at any time."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

Embed = Callable[[Sequence[str]], list[list[float]]]

_BATCH = 1000


def available() -> bool:
    """Whether the `memory` extra is installed. Imports neither package: each takes seconds."""
    return all(find_spec(module) for module in ("chromadb", "sentence_transformers"))


class VectorIndex:
    """Searches by meaning. The caller's documents are the truth, and each search brings the index up to them.

    ChromaDB's client is not safe across processes, so a file lock is held from opening it to closing it.
    """

    def __init__(self, folder: Path, model: str, embed: Embed | None = None) -> None:
        self.folder = folder
        self.model = model
        self._embed = embed or self._encode

    def search(
        self, collection: str, documents: Mapping[str, str], query: str, limit: int
    ) -> list[tuple[str, float]]:
        """The ids of the nearest `documents` (id to text), with their cosines, best first."""
        if not documents or limit < 1:
            return []
        wanted = self._embed([query])  # loads the model before other processes are made to wait
        from chromadb.api.client import SharedSystemClient

        def nearest() -> list[tuple[str, float]]:
            with self._open(collection) as stored:
                self._update(stored, documents)
                found = stored.query(query_embeddings=wanted, n_results=min(limit, len(documents)))
            pairs = zip(found["ids"][0], found["distances"][0], strict=True)
            return [(key.rpartition(":")[0], 1 - distance) for key, distance in pairs]

        with self._lock():
            try:
                return nearest()
            except Exception:  # damage shows as any kind of error: make the index again, once
                SharedSystemClient.clear_system_cache()  # or the half-opened client would be handed back
                shutil.rmtree(self.folder, ignore_errors=True)
                return nearest()

    def clear(self) -> None:
        """Delete the index. Needs neither ChromaDB nor the model."""
        if self.folder.exists():
            with self._lock():
                shutil.rmtree(self.folder, ignore_errors=True)

    def _lock(self) -> Any:
        from filelock import FileLock

        self.folder.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder.with_name(f".{self.folder.name}.lock"))

    @contextmanager
    def _open(self, collection: str) -> Iterator[Any]:
        import chromadb

        settings = chromadb.Settings(anonymized_telemetry=False)
        with chromadb.PersistentClient(str(self.folder), settings) as client:
            yield client.get_or_create_collection(
                _digest(f"{self.model}\n{collection}"),  # two models' vectors cannot be compared
                metadata={"hnsw:space": "cosine"},
                embedding_function=None,
            )

    def _update(self, stored: Any, documents: Mapping[str, str]) -> None:
        texts = {f"{key}:{_digest(text)}": text for key, text in documents.items()}
        present = set(stored.get(include=[])["ids"])
        gone, new = sorted(present - texts.keys()), sorted(texts.keys() - present)
        for start in range(0, len(gone), _BATCH):
            stored.delete(ids=gone[start : start + _BATCH])
        for start in range(0, len(new), _BATCH):
            keys = new[start : start + _BATCH]
            stored.add(ids=keys, embeddings=self._embed([texts[key] for key in keys]))

    def _encode(self, texts: Sequence[str]) -> list[list[float]]:
        vectors = _encoder(self.model).encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return [vector.tolist() for vector in vectors]


@cache
def _encoder(model: str) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()  # it would tear through the build's own display
    try:
        return SentenceTransformer(model, local_files_only=True)  # no request to the hub once it is here
    except OSError:
        return SentenceTransformer(model)


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:24]
