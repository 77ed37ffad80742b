"""What finished builds taught, in three domains. Each record is a plain file; any index is derived."""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Literal, get_args

import msgspec

from governance.files import write_record
from governance.similarity import rank
from governance.topics import related
from governance.vector_index import VectorIndex

Domain = Literal["projects", "fixes", "preferences"]
DOMAINS: tuple[Domain, ...] = get_args(Domain)

# Cosines mean different things to different models: unrelated ideas score about 0.1 with MiniLM and 0.8
# with E5. So these unrelated ideas set a baseline, which a record must beat by _MARGIN of the way to 1.
_UNRELATED = (
    "A tool that logs the moulting dates of tarantulas",
    "A command-line program that lists bell-ringing methods for church towers",
    "A Python library for the glaze recipes of a pottery kiln",
    "写一个记录蜘蛛蜕皮日期的命令行工具",
    "做一个管理陶瓷釉料配方的小程序",
)
_MARGIN = 0.3
_CANDIDATES = 50


class MemoryEntry(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    id: str
    domain: Domain
    text: str
    topic: tuple[str, ...]  # what the build that taught this was about, in a few wordings
    build: str
    version: int = 1
    created: datetime


class HiveMemory:
    """No two builds write the same file, so writers need no lock."""

    def __init__(
        self,
        folder: Path,
        index: VectorIndex | None = None,
        on_damaged: Callable[[Path], None] = lambda path: None,
    ) -> None:
        self.folder = folder
        self.index = index
        self._on_damaged = on_damaged

    def remember(self, domain: Domain, text: str, topic: Sequence[str], build: str, version: int = 1) -> None:
        """Safe to repeat. A build has one project record, which its latest version replaces."""
        key = sha256(f"{build}\n{domain}\n{'' if domain == 'projects' else text}".encode()).hexdigest()[:10]
        path = self.folder / domain / f"{key}.json"
        known = self._read(path) if path.exists() else None
        if known is None or known.version < version:
            now = datetime.now(UTC).replace(microsecond=0)
            record = MemoryEntry(
                id=key,
                domain=domain,
                text=text,
                topic=tuple(topic),
                build=build,
                version=version,
                created=now,
            )
            write_record(path, record)

    def records(self, domain: Domain | None = None) -> list[MemoryEntry]:
        """Newest first."""
        paths = [path for name in DOMAINS if domain in (None, name) for path in self._paths(name)]
        found = [record for path in paths if (record := self._read(path))]
        return sorted(found, key=lambda record: record.created.timestamp(), reverse=True)

    def search(
        self, query: str, domain: Domain | None = None, limit: int = 10
    ) -> list[tuple[MemoryEntry, float]]:
        """For a person: the best matches anywhere in a record, however loose."""
        found: list[tuple[MemoryEntry, float]] = []
        records = self.records(domain)
        texts = {record.id: "\n".join((record.text, *record.topic[:1])) for record in records}
        if self.index is None:
            found = [(records[position], score) for position, score in rank(query, list(texts.values()))]
        else:
            for name in DOMAINS:
                members = {record.id: record for record in records if record.domain == name}
                nearest = self.index.search(name, {key: texts[key] for key in members}, query, limit)
                found += [(members[key], score) for key, score in nearest]
        return sorted(found, key=lambda scored: -scored[1])[:limit]

    def recall(self, idea: str, limit: int) -> list[MemoryEntry]:
        """For a prompt: at most `limit` records a domain, and only from builds related to the idea."""
        records = self.records() if limit else []
        topics = {record.build: record.topic for record in reversed(records)}
        builds = list(topics)
        close = [builds[position] for position, _ in related(idea, list(topics.values()))]
        close += [build for build in self._related_in_meaning(idea, topics) if build not in close]

        order = {build: position for position, build in enumerate(close)}
        relevant = sorted((r for r in records if r.build in order), key=lambda record: order[record.build])
        recalled: list[MemoryEntry] = []
        for domain in DOMAINS:
            distinct: dict[str, MemoryEntry] = {}
            for record in relevant:
                if record.domain == domain:
                    distinct.setdefault(record.text, record)
            recalled += list(distinct.values())[:limit]
        return recalled

    def forget(self, ids: Collection[str] | None) -> int:
        """With None, everything goes, damaged records included."""
        paths = [
            path for domain in DOMAINS for path in self._paths(domain) if ids is None or path.stem in ids
        ]
        for path in paths:
            path.unlink(missing_ok=True)
        return len(paths)

    def _related_in_meaning(self, idea: str, topics: dict[str, tuple[str, ...]]) -> list[str]:
        if self.index is None or not topics:
            return []
        unrelated = {str(number): text for number, text in enumerate(_UNRELATED)}
        [(_, chance)] = self.index.search("strangers", unrelated, idea, 1)
        documents = {build: "\n".join(topic) for build, topic in topics.items()}
        nearest = self.index.search("topics", documents, idea, _CANDIDATES)
        return [build for build, score in nearest if score >= chance + _MARGIN * (1 - chance)]

    def _paths(self, domain: Domain) -> list[Path]:
        return sorted((self.folder / domain).glob("*.json"))

    def _read(self, path: Path) -> MemoryEntry | None:
        try:
            record = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=MemoryEntry)
        except FileNotFoundError:
            return None  # forgotten by another process just now
        except (OSError, ValueError):
            self._on_damaged(path)
            return None
        return msgspec.structs.replace(record, id=path.stem)
