"""Checks of the files that users write and HIVE keeps."""

import os
import shlex
from pathlib import Path

from governance import vector_index
from governance.hive_memory import HiveMemory
from governance.profile_manager import load_profiles
from governance.skill_governor import DamagedRegistry
from hive.cli.doctor.findings import Result
from hive.cli.terminal.display import edit_command
from hive.engines.records import load_engines
from hive.i18n import tr
from hive.learning.library import open_index, open_memory, open_skills
from hive.settings import skill
from hive.settings.install import install_command
from hive.settings.load import load_settings
from hive.settings.paths import hermes_home, layers, settings_file
from hive.settings.schema import Settings


def check_settings(settings: Settings) -> list[Result]:
    warnings: list[str] = []
    load_engines(load_settings(warnings.append), warnings.append)
    roles = load_profiles(layers())[0]
    for role in sorted(settings.agent_overrides.keys() - roles.keys()):
        warnings.append(tr("hive.json: agent_overrides.{name} names no role", name=role))
    if warnings:
        return [Result("fail", warning, edit_command(settings_file())) for warning in warnings]
    if settings_file().exists():
        return [Result("ok", str(settings_file()))]
    return [Result("ok", tr("the defaults; `hive init` writes them to {path}", path=settings_file()))]


def check_profiles(settings: Settings) -> list[Result]:
    profiles, problems = load_profiles(layers())
    failures = [Result("fail", problem.in_words(tr), _mend(problem.file)) for problem in problems]
    if not profiles:
        return [*failures, Result("fail", tr("this installation has no roles"), "hive upgrade")]
    return [Result("ok", ", ".join(profiles)), *failures]


def _mend(path: Path) -> str:
    if path.is_dir():
        return shlex.join(["mv", str(path), str(path.with_name("my-role"))])
    make = "" if path.parent.is_dir() else f"mkdir -p {shlex.quote(str(path.parent))} && "
    return make + edit_command(path)


def check_memory(settings: Settings) -> list[Result]:
    damaged: list[Path] = []
    count = len(HiveMemory(open_memory(settings, by_meaning=False).folder, None, damaged.append).records())
    results = [_recall(settings, count)]
    for path in damaged:
        results.append(Result("fail", tr("a record is unreadable"), shlex.join(["rm", str(path)])))
    governor = open_skills(settings)
    try:
        governor.skills()
    except DamagedRegistry as error:
        detail = tr("the skill registry is unreadable: {why}", why=error)
        results.append(
            Result("fail", detail, shlex.join(["mv", str(governor.path), f"{governor.path}.broken"]))
        )
    return results


def _recall(settings: Settings, count: int) -> Result:
    memory = settings.memory
    if not memory.enabled:
        return Result("skip", tr("switched off in hive.json"))
    if memory.backend == "chroma" and not vector_index.available():
        return Result(
            "fail", tr("hive.json asks for ChromaDB, which is not installed"), install_command("memory")
        )
    if memory.backend == "tfidf" or not vector_index.available():
        return Result("ok", tr("TF-IDF; records: {count}", count=count))
    model = memory.embedding_model
    try:
        open_index(settings).search("doctor", {"probe": "probe"}, "probe", 1)
    except Exception as error:  # ChromaDB, torch and the model hub share no base class
        detail = tr(
            "ChromaDB with {model} does not work (memory.embedding_model): {why}", model=model, why=error
        )
        return Result("fail", detail, edit_command(settings_file()))
    return Result("ok", tr("ChromaDB with {model}; records: {count}", model=model, count=count))


def check_skill(settings: Settings) -> list[Result]:
    path = skill.skill_file()
    if not path.exists():
        if (hermes_home() / "config.yaml").exists():
            return [Result("fail", tr("Hermes has no HIVE skill in {home}", home=hermes_home()), "hive init")]
        return [Result("skip", tr("not deployed; only Hermes needs it"))]
    runnable = os.access(skill.launcher_file(), os.X_OK) and skill.deployed_python().exists()
    if not (runnable and skill.skill_is_current()):
        return [Result("fail", tr("{path} is incomplete or from another version", path=path), "hive init")]
    return [Result("ok", tr("{path}, with your edits", path=path) if skill.skill_is_edited() else str(path))]
