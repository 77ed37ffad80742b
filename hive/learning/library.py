"""Carries what one build learned to the next. Nothing here can fail a build or undo a DONE."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from governance import vector_index
from governance.hive_memory import Domain, HiveMemory, MemoryEntry
from governance.skill_governor import Skill, SkillGovernor
from hive.i18n import tr
from hive.settings.load import warn_once
from hive.settings.paths import hive_home
from hive.settings.schema import Settings
from hive.settings.secrets import known_secrets, redact
from hive.text import clip, one_line, printable

T = TypeVar("T")

NOTE_CHARACTERS = 900
_TOPIC_CHARACTERS = 2000
_MOST_FIXES = 5
_LABELS = {
    "projects": "An earlier, related project",
    "fixes": "A fix that worked in a related project",
    "preferences": "What the user asked for in a related project",
}


@dataclass(frozen=True)
class Lesson:
    build: str
    version: int
    name: str
    idea: str
    summary: str = ""
    requirements: list[str] = field(default_factory=list)
    stack: str = ""
    tasks: list[tuple[str, list[str]]] = field(default_factory=list)  # title, files
    packages: list[str] = field(default_factory=list)
    fixes: list[tuple[str, str]] = field(default_factory=list)  # the failure, the diff that mended it
    preferences: list[str] = field(default_factory=list)  # the user's answers to the Architect


def recall(settings: Settings, idea: str) -> list[str]:
    """A few short notes for prompts: approved skills that fit, then what related builds taught."""
    idea, limit = printable(idea[:_TOPIC_CHARACTERS]), settings.memory.top_k
    notes = [skill_note(skill) for skill in _guarded(lambda: open_skills(settings).use(idea, limit)) or []]
    if settings.memory.enabled:
        records = _ask_memory(settings, lambda memory: memory.recall(idea, limit))
        notes += [f"{_LABELS[record.domain]}: {record.text}" for record in records]
    return [clip(printable(note), NOTE_CHARACTERS) for note in notes]


def learn(settings: Settings, lesson: Lesson) -> None:
    """Store a finished build's lesson and propose its skill. Safe to repeat, and asks no model."""
    if settings.memory.enabled:
        _guarded(lambda: _remember(open_memory(settings, by_meaning=False), _cleaned(settings, lesson)))
    _guarded(lambda: open_skills(settings).propose(_draft(_cleaned(settings, lesson))))


def search_memory(settings: Settings, query: str, domain: Domain | None, limit: int) -> list[MemoryEntry]:
    return _ask_memory(settings, lambda memory: [found for found, _ in memory.search(query, domain, limit)])


def open_memory(settings: Settings, by_meaning: bool = True) -> HiveMemory:
    def damaged(path: Path) -> None:
        warn_once(tr("{path} is not a memory that this HIVE can read, so it is skipped", path=path))

    backend = settings.memory.backend if by_meaning else "tfidf"
    indexed = backend != "tfidf" and vector_index.available()
    if backend == "chroma" and not indexed:
        from hive.settings.install import install_command

        command = install_command("memory")
        warn_once(tr("ChromaDB is not installed, so recall uses TF-IDF. Run: {command}", command=command))
    return HiveMemory(hive_home() / "lessons", open_index(settings) if indexed else None, damaged)


def open_index(settings: Settings) -> vector_index.VectorIndex:
    return vector_index.VectorIndex(hive_home() / "chroma_db", settings.memory.embedding_model)


def open_skills(settings: Settings) -> SkillGovernor:
    return SkillGovernor(
        hive_home() / "skill_registry.json",
        auto_approve=settings.skills.auto_approve,
        merge_threshold=settings.skills.merge_threshold,
    )


def skill_note(skill: Skill) -> str:
    sections = {
        "Stack": [skill.stack] if skill.stack else [],
        "Packages": skill.packages,
        "Steps": skill.steps,
        "Failures to avoid": skill.pitfalls,
    }
    return _note(f"Recipe {skill.name}: {skill.description}", sections)


def _note(heading: str, sections: dict[str, list[str]]) -> str:
    lines = [f"{label}: {'; '.join(values)}" for label, values in sections.items() if values]
    return "\n".join([heading, *lines])


def _ask_memory(settings: Settings, question: Callable[[HiveMemory], list[MemoryEntry]]) -> list[MemoryEntry]:
    """By meaning where the index works, and by TF-IDF where it does not."""
    found = _guarded(lambda: question(open_memory(settings)))
    if found is None:
        found = _guarded(lambda: question(open_memory(settings, by_meaning=False)))
    return found or []


def _guarded(step: Callable[[], T]) -> T | None:
    try:
        return step()
    except Exception as error:
        why = one_line(str(error) or type(error).__name__, 200)
        warn_once(tr("A step of memory or skills was skipped ({why}). See `hive doctor`.", why=why))
        return None


def _cleaned(settings: Settings, lesson: Lesson) -> Lesson:
    """Without keys, and short. Keys go first, as clipping could cut one in two."""
    secrets = known_secrets(settings)

    def text(value: str, limit: int) -> str:
        return clip(printable(redact(value, secrets)).strip(), limit)

    def line(value: str, limit: int = 120) -> str:
        return one_line(redact(value, secrets), limit)

    return Lesson(
        build=lesson.build,
        version=lesson.version,
        name=line(lesson.name),
        idea=text(lesson.idea, _TOPIC_CHARACTERS),
        summary=line(lesson.summary or lesson.idea, 240),
        requirements=[line(requirement) for requirement in lesson.requirements[:6]],
        stack=line(lesson.stack),
        tasks=[(line(title), [line(name) for name in files[:5]]) for title, files in lesson.tasks[:12]],
        packages=[line(package) for package in lesson.packages[:20]],
        fixes=[(text(failure, 250), text(diff, 500)) for failure, diff in lesson.fixes[:_MOST_FIXES]],
        preferences=[text(answer, 400) for answer in lesson.preferences if answer.strip()],
    )


def _topic(lesson: Lesson) -> list[str]:
    return [f"{lesson.name}: {lesson.summary}", lesson.idea]


def _remember(memory: HiveMemory, lesson: Lesson) -> None:
    sections = {
        "Built with": [*filter(None, [lesson.stack]), *lesson.packages],
        "Files": list(dict.fromkeys(name for _, files in lesson.tasks for name in files))[:10],
        "Requirements": lesson.requirements,
    }
    origin = (_topic(lesson), lesson.build, lesson.version)
    memory.remember("projects", _note(f"{lesson.name}: {lesson.summary}", sections), *origin)
    for failure, diff in lesson.fixes:
        memory.remember("fixes", f"{failure}\nMended by:\n{diff}", *origin)
    for preference in lesson.preferences:
        memory.remember("preferences", preference, *origin)


def _draft(lesson: Lesson) -> Skill:
    return Skill(
        name=lesson.name,
        description=lesson.summary,
        topic=_topic(lesson),
        stack=lesson.stack,
        packages=lesson.packages,
        steps=[f"{title} ({', '.join(files)})" if files else title for title, files in lesson.tasks],
        pitfalls=list(dict.fromkeys(one_line(failure, 160) for failure, _ in lesson.fixes)),
        sources={lesson.build: lesson.version},
    )
